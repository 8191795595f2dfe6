# shellcheck shell=bash
# One Redis server with a password, a TLS port, and an ACL user kept to the keys app:*.

# shellcheck source=scripts/servers/redis.sh
source "$SERVERS/redis.sh"

redis_secure_install() {
    redis_install
}

redis_secure_start() {
    redis_password
    redis_certificates
    redis_spawn server --requirepass "$PASSWORD" --tls-port "$(port tls)" "${TLS[@]}" \
        --user app on ">app-$PASSWORD" '~app:*' +@all -@dangerous
    redis_await server PONG ping
}

redis_secure_exports() {
    export_line REDIS_URL "redis://:$PASSWORD@127.0.0.1:$(port server)"
    export_line REDIS_ACL_URL "redis://app:app-$PASSWORD@127.0.0.1:$(port server)"
    export_line REDIS_TLS_URL "rediss://:$PASSWORD@127.0.0.1:$(port tls)"
    export_line REDIS_CA_FILE "$DIR/ca.pem"
}
