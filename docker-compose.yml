# echo "DODGEBURN_API_KEYS=$(openssl rand -hex 24)" > .env
# docker compose up --build                                    two CPU workers
# docker compose --profile gpu up --build --scale worker=0     one GPU worker
# Any other DODGEBURN_* setting can go in .env too, but for those under `environment`.
name: dodgeburn

x-dodgeburn: &dodgeburn
  restart: unless-stopped
  init: true
  stop_grace_period: 70s # longer than DODGEBURN_DRAIN_TIMEOUT
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - path: .env
      required: false
  environment: &environment
    DODGEBURN_REDIS_URL: redis://redis:6379/0
    DODGEBURN_DATA_DIR: /data
    DODGEBURN_PORT: "8000"
  volumes: ["files:/data"]
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:7.2-alpine
    command: [redis-server, --appendonly, "yes", --save, "", --maxmemory-policy, noeviction]
    restart: unless-stopped
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  api:
    <<: *dodgeburn
    build:
      context: .
      target: api
    environment:
      <<: *environment
      DODGEBURN_API_KEYS: ${DODGEBURN_API_KEYS:?set it in .env to a comma-separated list of keys}
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *dodgeburn
    build:
      context: .
      target: worker
    deploy:
      replicas: 2

  # For more GPUs, copy this service with another device id.
  worker-gpu:
    <<: *dodgeburn
    profiles: [gpu]
    build:
      context: .
      target: worker
      args:
        TORCH_INDEX: https://pypi.org/simple
    environment:
      <<: *environment
      DODGEBURN_DEVICE: cuda # named, so that a driver that is too old is an error
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              device_ids: ["0"]
              capabilities: [gpu]

volumes:
  files:
  redis:
