# shellcheck shell=bash
# An Apache Storm cluster: ZooKeeper, Nimbus, and a supervisor with three slots for worker processes.
# Workers' logs are under $DIR/logs/workers-artifacts.

storm_install() {
    need ps procps
    maven_classpath storm/pom.xml >/dev/null
    [[ -s $(storm_loopback_library) ]] || {
        need cc gcc
        cc -shared -fPIC -fanalyzer -Wall -Wextra -Werror -o "$(storm_loopback_library)" "$SERVERS/storm/loopback.c"
    }
}

# Storm has no setting for the address that its daemons and workers listen on.
storm_loopback_library() {
    echo "$CACHE/loopback-$(sha256sum <"$SERVERS/storm/loopback.c" | cut -c1-16).so"
}

# Waits are shorter than Storm's defaults, so that a test sees a restart within seconds.
storm_settings() {
    cat <<YAML
storm.zookeeper.servers: ["127.0.0.1"]
storm.zookeeper.port: $(port zookeeper)
nimbus.seeds: ["127.0.0.1"]
nimbus.thrift.port: $(port nimbus)
supervisor.thrift.port: $(port supervisor)
supervisor.slots.ports: [$(port slot1), $(port slot2), $(port slot3)]
storm.local.hostname: "127.0.0.1"
storm.local.dir: "$DIR/data"
storm.log.dir: "$DIR/logs"
storm.log4j2.conf.dir: "$SERVERS/storm/log4j2"
storm.metricstore.class: "org.apache.storm.metricstore.NoOpMetricStore"
storm.daemon.metrics.reporter.plugins: []
nimbus.monitor.freq.secs: 1
supervisor.monitor.frequency.secs: 1
supervisor.heartbeat.frequency.secs: 1
supervisor.worker.shutdown.sleep.secs: 1
task.refresh.poll.secs: 1
worker.childopts: "-Xmx%HEAP-MEM%m -XX:+UseParallelGC -Djava.net.preferIPv4Stack=true"
YAML
}

# storm_daemon PROCESS CLASS [ARGUMENT...]
storm_daemon() {
    spawn "$1" env LD_PRELOAD="$(storm_loopback_library)" java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 \
        -Djava.net.preferIPv4Stack=true -Dzookeeper.admin.enableServer=false -Dzookeeper.forceSync=no \
        -Dstorm.home="$DIR/home" -Dstorm.log.dir="$DIR/logs" \
        -Dlog4j.configurationFile="$SERVERS/storm/log4j2/cluster.xml" \
        -cp "$DIR/home/lib/*:$DIR/home/conf" "org.apache.storm.$2" "${@:3}"
}

storm_listens() {
    [[ $(ss -Htln "sport = :$(port "$1")") ]]
}

storm_start() {
    local jars
    if [[ ! -d $DIR/home ]]; then
        mkdir -p "$DIR/home/lib" "$DIR/home/conf"
        IFS=: read -ra jars < <(maven_classpath storm/pom.xml && echo)
        ln -sf "${jars[@]}" "$DIR/home/lib/"
        ln -s lib "$DIR/home/lib-worker"
        storm_settings >"$DIR/home/conf/storm.yaml"
    fi
    storm_daemon zookeeper shade.org.apache.zookeeper.server.ZooKeeperServerMain "$(port zookeeper)" "$DIR/zookeeper"
    wait_until zookeeper storm_listens zookeeper
    if ! running nimbus; then
        # Readiness is read from the log, so an earlier run's lines must go.
        [[ ! -f $DIR/nimbus.log ]] || mv "$DIR/nimbus.log" "$DIR/nimbus.log.old"
    fi
    storm_daemon nimbus daemon.nimbus.Nimbus
    storm_daemon supervisor daemon.supervisor.Supervisor
    wait_until nimbus storm_listens nimbus
    wait_until nimbus grep -q 'Accepting leadership' "$DIR/nimbus.log"
    wait_until supervisor storm_listens supervisor
}

storm_exports() {
    export_line STORM_NIMBUS "127.0.0.1:$(port nimbus)"
}
