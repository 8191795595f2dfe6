# shellcheck shell=bash
# A Redis Cluster with a password and TLS ports: three primaries with a replica each.
# Its processes are node1 to node6, in the order of REDIS_CLUSTER_URLS.

# shellcheck source=scripts/servers/redis.sh
source "$SERVERS/redis.sh"

redis_cluster_install() {
    redis_install
}

redis_cluster_start() {
    local node nodes=(node{1..6}) addresses=()
    redis_password
    redis_certificates
    for node in "${nodes[@]}"; do
        redis_spawn "$node" --requirepass "$PASSWORD" --masterauth "$PASSWORD" \
            --cluster-enabled yes --cluster-port "$(port "$node-bus")" --cluster-node-timeout 3000 \
            --tls-port "$(port "$node-tls")" "${TLS[@]}" --tls-cluster yes --tls-replication yes \
            --repl-ping-replica-period 1
        addresses+=("127.0.0.1:$(port "$node-tls")")
    done
    for node in "${nodes[@]}"; do
        redis_await "$node" PONG ping
    done
    if redis_says node1 cluster_slots_assigned:0 cluster info; then
        redis-cli --tls --cacert "$DIR/ca.pem" --cluster create "${addresses[@]}" \
            --cluster-replicas 1 --cluster-yes >>"$DIR/node1.log" || give_up node1 "formed no cluster"
    fi
    for node in "${nodes[@]}"; do
        redis_await "$node" cluster_state:ok cluster info
        redis_await "$node" '(127\.0\.0\.1.*){6}' cluster slots
    done
}

redis_cluster_exports() {
    local node urls=()
    for node in node{1..6}; do
        urls+=("redis://:$PASSWORD@127.0.0.1:$(port "$node")")
    done
    export_line REDIS_URL "${urls[0]}"
    export_line REDIS_CLUSTER_URLS "${urls[*]}"
    export_line REDIS_TLS_URL "rediss://:$PASSWORD@127.0.0.1:$(port node1-tls)"
    export_line REDIS_CA_FILE "$DIR/ca.pem"
}
