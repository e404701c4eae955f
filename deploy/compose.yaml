# An S3 server, two replicas that serve its bucket `data`, and nginx in front of them.
name: hyperslab

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?choose an access key for the S3 server}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?choose a secret key for the S3 server}

x-replica: &replica
  build: ..
  command: [serve, "s3://data"]
  environment:
    <<: *credentials
    AWS_ENDPOINT_URL: http://s3:8333
    HYPERSLAB_HOSTS: localhost
    HYPERSLAB_LOG_FORMAT: json
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  mem_limit: 2g
  stop_grace_period: 30s
  restart: unless-stopped
  depends_on: [s3]

services:
  s3:
    image: chrislusf/seaweedfs
    command: [server, -s3, -dir=/data, -master.telemetry=false]
    environment: *credentials
    ports: ["127.0.0.1:8333:8333"]
    volumes: ["objects:/data"]
    restart: unless-stopped

  replica-1: *replica
  replica-2: *replica

  nginx:
    image: nginx:stable-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    restart: unless-stopped
    # nginx looks the replicas' addresses up when it starts.
    depends_on:
      replica-1: { condition: service_healthy, restart: true }
      replica-2: { condition: service_healthy, restart: true }

volumes:
  objects:
