# The user, the Docker socket's group, and the runtime images.
id -u
ls -nL /var/run/docker.sock | awk '{ print $4 }'
docker images --filter 'reference=genie-runtime:*-latest' --format '{{.Repository}}:{{.Tag}}'
