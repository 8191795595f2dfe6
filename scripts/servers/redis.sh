# shellcheck shell=bash
# One Redis server with no password, and what the other Redis definitions share.

# Debian's redis-server package would also start a system service. Its program is
# only a link to redis-check-rdb, which acts on the name that it is called by.
PATH=$PATH:$CACHE/bin

redis_install() {
    need redis-cli redis-tools
    command -v redis-server >/dev/null && return
    mkdir -p "$CACHE/bin"
    ln -sf "$(command -v redis-check-rdb)" "$CACHE/bin/redis-server"
}

# redis_spawn PROCESS [OPTION...]: a server on the port labelled PROCESS. It logs each
# write before replying, so a killed server loses nothing that it confirmed.
redis_spawn() {
    running "$1" && return
    mkdir -p "$DIR/$1"
    redis_repair_log "$1"
    spawn "$1" redis-server --bind 127.0.0.1 --port "$(port "$1")" --dir "$DIR/$1" \
        --save '' --appendonly yes --appendfsync no --aof-load-truncated no \
        --repl-diskless-sync-delay 0 "${@:2}"
}

# redis_repair_log PROCESS: drops a transaction that a kill cut short. The server would drop
# only its last command, and run the rest of it at the start after this one.
redis_repair_log() {
    local manifest=$DIR/$1/appendonlydir/appendonly.aof.manifest
    [[ ! -f $manifest ]] || redis-check-aof --fix "$manifest" <<<y >>"$DIR/$1.log" 2>&1 ||
        give_up "$1" "has a log that cannot be repaired"
}

# redis_call PROCESS COMMAND...
redis_call() {
    redis-cli -h 127.0.0.1 -p "$(port "$1")" "${@:2}"
}

# redis_says PROCESS PATTERN COMMAND...: whether the reply to COMMAND matches PATTERN.
redis_says() {
    [[ $(redis_call "$1" "${@:3}") =~ $2 ]]
}

# redis_await PROCESS PATTERN COMMAND...: waits until it does.
redis_await() {
    wait_until "$1" redis_says "$@"
}

# Sets PASSWORD, made up at the first start, and has redis-cli use it.
redis_password() {
    [[ -s $DIR/password ]] || echo "secret-$SRANDOM$SRANDOM" >"$DIR/password"
    PASSWORD=$(<"$DIR/password")
    export REDISCLI_AUTH=$PASSWORD
}

# Sets TLS to the options for a certificate that a private authority, ca.pem, has signed.
# Clients may present the same certificate: cert.pem and key.pem.
redis_certificates() {
    local request=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365)
    if [[ ! -s $DIR/cert.pem ]]; then
        need openssl openssl
        "${request[@]}" -subj /CN=authority -keyout "$DIR/ca-key.pem" -out "$DIR/ca.pem"
        "${request[@]}" -subj /CN=redis -keyout "$DIR/key.pem" -out "$DIR/cert.pem" \
            -CA "$DIR/ca.pem" -CAkey "$DIR/ca-key.pem" \
            -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1
    fi 2>>"$DIR/openssl.log"
    # shellcheck disable=SC2034 # The caller reads it.
    TLS=(--tls-cert-file "$DIR/cert.pem" --tls-key-file "$DIR/key.pem"
        --tls-ca-cert-file "$DIR/ca.pem" --tls-auth-clients optional)
}

redis_start() {
    redis_spawn server
    redis_await server PONG ping
}

redis_exports() {
    export_line REDIS_URL "redis://127.0.0.1:$(port server)"
}
