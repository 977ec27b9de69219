name: relay-node

services:
  caddy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    environment:
      DOMAIN: ${DOMAIN:?put DOMAIN=relay.example.com in deploy/.env}
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]

  relay:
    build: { context: .., target: relay }
    restart: unless-stopped
    command: ["--token-file", "/run/secrets/tokens", "--trusted-proxy", "172.30.77.0/24"]
    secrets: [tokens]
    networks: [front]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 65536
    stop_grace_period: 15s

  # Only for agents that are to run on this server: docker compose --profile node up --detach
  node:
    profiles: [node]
    build: { context: .., target: node }
    restart: unless-stopped
    hostname: server
    command: ["--relay", "https://${DOMAIN}"]
    volumes:
      - home:/home/relay
    stop_grace_period: 35s

networks:
  front:
    ipam:
      config:
        - subnet: 172.30.77.0/24

secrets:
  tokens:
    file: ./secrets/tokens

volumes:
  certificates:
  home:
