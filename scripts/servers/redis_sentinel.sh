# shellcheck shell=bash
# A Redis primary (node1) and its replica (node2), which sentinel1 to sentinel3 watch
# under the name "stormy". The sentinels have a password of their own.

# shellcheck source=scripts/servers/redis.sh
source "$SERVERS/redis.sh"

redis_sentinel_install() {
    redis_install
}

redis_sentinel_start() {
    local sentinel
    redis_password
    local options=(--requirepass "$PASSWORD" --masterauth "$PASSWORD")
    redis_spawn node1 "${options[@]}"
    redis_await node1 PONG ping
    redis_spawn node2 "${options[@]}" --replicaof 127.0.0.1 "$(port node1)"
    redis_await node2 'master_link_status:up|role:master' info replication

    export REDISCLI_AUTH=watch-$PASSWORD
    for sentinel in sentinel{1..3}; do
        [[ -s $DIR/$sentinel.conf ]] || cat >"$DIR/$sentinel.conf" <<CONF
bind 127.0.0.1
port $(port "$sentinel")
dir "$DIR"
requirepass watch-$PASSWORD
sentinel monitor stormy 127.0.0.1 $(port node1) 2
sentinel auth-pass stormy $PASSWORD
sentinel down-after-milliseconds stormy 2000
sentinel failover-timeout stormy 5000
CONF
        spawn "$sentinel" redis-server "$DIR/$sentinel.conf" --sentinel
    done
    for sentinel in sentinel{1..3}; do
        redis_await "$sentinel" 'OK 3 usable' sentinel ckquorum stormy
        redis_await "$sentinel" 'master-link-status.ok' sentinel replicas stormy
    done
}

redis_sentinel_exports() {
    local sentinel urls=()
    for sentinel in sentinel{1..3}; do
        urls+=("redis://:watch-$PASSWORD@127.0.0.1:$(port "$sentinel")")
    done
    export_line REDIS_SENTINEL_URLS "${urls[*]}"
    export_line REDIS_PASSWORD "$PASSWORD"
}
