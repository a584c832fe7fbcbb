# Traefik retries a failed order only when its configuration changes. Nothing uses this middleware.
cd "$HOME/.genie-fleet/edge"
echo "http: {middlewares: {order-$(date +%s)-$$: {compress: {minResponseBodyBytes: 1}}}}" >order.draft
mv order.draft dynamic/order.yml
echo changed
