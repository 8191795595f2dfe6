# shellcheck shell=bash
# One Redis server with no password.

redis_install() {
    need redis-server redis-server
    need redis-cli redis-tools
}

# redis_spawn PROCESS [OPTION...]: a server on the port labelled PROCESS. It logs each
# write before replying, so a killed server loses nothing that it confirmed.
redis_spawn() {
    mkdir -p "$DIR/$1"
    spawn "$1" redis-server --bind 127.0.0.1 --port "$(port "$1")" --dir "$DIR/$1" \
        --save '' --appendonly yes --appendfsync no "${@:2}"
}

# redis_says PROCESS PATTERN COMMAND...: whether the reply to COMMAND matches PATTERN.
redis_says() {
    [[ $(redis-cli -h 127.0.0.1 -p "$(port "$1")" "${@:3}") =~ $2 ]]
}

redis_start() {
    redis_spawn server
    wait_until server redis_says server PONG ping
}

redis_exports() {
    export_line REDIS_URL "redis://127.0.0.1:$(port server)"
}
