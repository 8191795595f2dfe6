# shellcheck shell=bash
# What the server definitions in this folder share.
#
# NAME.sh defines three functions, which scripts/services calls with $DIR set to
# the folder for that server's configuration, data and logs:
#
#   NAME_install   fetches whatever is missing
#   NAME_start     starts the processes that are not running and waits until they are ready
#   NAME_exports   prints the server's addresses with `export_line`

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/stormy

die() {
    echo "services: $*" >&2
    exit 1
}

# export_line VARIABLE VALUE
export_line() {
    [[ $2 != *\'* ]] || die "$1 holds a quote: $2"
    echo "export $1='$2'"
}

# with_lock LOCK COMMAND...: runs COMMAND while no other run of this script holds LOCK.
with_lock() {
    mkdir -p "$CACHE/locks"
    (
        flock 9
        "${@:2}" 9>&-
    ) 9>"$CACHE/locks/$1"
}

# need PROGRAM PACKAGE: installs the Debian PACKAGE unless PROGRAM is on the path.
need() {
    command -v "$1" >/dev/null || with_lock apt apt_install "$2"
}

apt_install() {
    command -v apt-get >/dev/null || die "install $1 and try again"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "services: installing $1"
    "${apt[@]}" update >&2
    "${apt[@]}" install -y --no-install-recommends "$1" >&2
} >&2

# maven_classpath POM: prints the runtime class path of POM (relative to this folder),
# fetching its jars the first time.
maven_classpath() {
    local pom=$SERVERS/$1 file
    file=$CACHE/classpaths/$(sha256sum <"$pom" | cut -c1-16)
    [[ -s $file ]] || with_lock maven resolve_classpath "$pom" "$file" >&2
    cat "$file"
}

resolve_classpath() {
    need java default-jdk-headless
    need mvn maven
    mkdir -p "$CACHE/classpaths"
    mvn --batch-mode --quiet --file "$1" -Dmaven.repo.local="$CACHE/maven" \
        dependency:build-classpath -DincludeScope=runtime -Dmdep.outputFile="$2.new"
    mv "$2.new" "$2"
}

# port LABEL: prints this server's port of that label, choosing a free one the first time.
port() {
    [[ -s $DIR/$1.port ]] || with_lock ports claim_port "$DIR/$1.port"
    cat "$DIR/$1.port"
}

# A claim keeps a port from other servers while its own is starting or killed. The
# range lies below the one that Linux gives to outgoing connections.
claim_port() {
    local port
    need ss iproute2
    mkdir -p "$CACHE/ports"
    while
        port=$((20000 + SRANDOM % 12000))
        [[ -e $CACHE/ports/$port || $(ss -Htan "sport = :$port") ]]
    do :; done
    echo "$port" >"$1"
    ln -sf "$1" "$CACHE/ports/$port"
}

release_ports() {
    local file
    for file in "$DIR"/*.port; do
        rm -f "$CACHE/ports/$(<"$file")"
    done
}

# Prints a live process's id and start time, which tell it from a later one with its id.
identify() {
    local stat fields
    stat=$(cat "/proc/$1/stat" 2>/dev/null) || return 1
    read -ra fields <<<"${stat##*) }"
    # A zombie's sockets stay open until its last thread has gone.
    [[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] && echo "$1 ${fields[19]}"
}

# running PROCESS
running() {
    local recorded
    [[ -s $DIR/$1.pid ]] && recorded=$(<"$DIR/$1.pid") &&
        [[ $(identify "${recorded% *}") == "$recorded" ]]
}

# spawn PROCESS COMMAND...: starts COMMAND in the background, logging to $DIR/PROCESS.log,
# unless PROCESS is running.
spawn() {
    if running "$1"; then return; fi
    setsid "${@:2}" </dev/null >>"$DIR/$1.log" 2>&1 &
    identify $! >"$DIR/$1.pid" || give_up "$1" "exited"
}

# wait_until PROCESS COMMAND...: repeats COMMAND until it succeeds, giving up if PROCESS exits.
wait_until() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" >/dev/null 2>&1; do
        running "$1" || give_up "$1" "exited"
        ((SECONDS < deadline)) || give_up "$1" "was not ready in three minutes"
        sleep 0.1
    done
}

give_up() {
    tail -n 30 "$DIR/$1.log" >&2
    die "$1 $2; its log is $DIR/$1.log"
}

# kill_process PROCESS: kills it and its children, and waits until it has gone.
kill_process() {
    local pid
    [[ -f $DIR/$1.pid ]] || die "$(basename "$DIR") has no process called '$1'"
    running "$1" || return 0
    read -r pid _ <"$DIR/$1.pid"
    kill -KILL -- "-$pid" "$pid" 2>/dev/null || true
    while running "$1"; do sleep 0.02; done
}

kill_processes() {
    local file
    for file in "$DIR"/*.pid; do
        kill_process "$(basename "$file" .pid)"
    done
}
