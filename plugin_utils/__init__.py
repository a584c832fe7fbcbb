"""What the Ansible plugins share. It knows neither the database nor the jobs."""
