# shellcheck shell=bash
# shellcheck disable=SC2119,SC2120 # The secured variant passes the arguments.
# One Kafka 4 node in KRaft mode, both broker and controller, with no security.

kafka_install() {
    maven_classpath kafka/pom.xml >/dev/null
}

# kafka_properties [LISTENER...]: the node's settings, with any further listeners.
kafka_properties() {
    local IFS=, listeners
    listeners=("PLAINTEXT://127.0.0.1:$(port broker)" "$@")
    cat <<PROPERTIES
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:$(port controller)
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
listeners=${listeners[*]},CONTROLLER://127.0.0.1:$(port controller)
advertised.listeners=${listeners[*]}
log.dirs=$DIR/data
num.partitions=3
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
group.initial.rebalance.delay.ms=0
# A killed node cannot register again until its old session has run out.
broker.session.timeout.ms=4000
broker.heartbeat.interval.ms=500
log.cleaner.dedupe.buffer.size=8388608
log.cleaner.backoff.ms=500
log.index.size.max.bytes=1048576
PROPERTIES
}

# kafka_run [FORMAT_OPTION...]: runs the node that $DIR/server.properties describes.
kafka_run() {
    local java properties=$DIR/server.properties
    running broker && return
    java=(java -Xmx1g -XX:+UseSerialGC -Djava.net.preferIPv4Stack=true
        -Dorg.slf4j.simpleLogger.showDateTime=true -cp "$(maven_classpath kafka/pom.xml)")
    if [[ ! -f $DIR/data/meta.properties ]]; then
        "${java[@]}" kafka.tools.StorageTool format --config "$properties" \
            --cluster-id "$(tr -dc a-f0-9 </proc/sys/kernel/random/uuid | cut -c1-21)A" "$@" \
            >"$DIR/format.log" 2>&1 || give_up format "failed"
    fi
    # Readiness is read from the log, so an earlier run's lines must go.
    [[ ! -f $DIR/broker.log ]] || mv "$DIR/broker.log" "$DIR/broker.log.old"
    spawn broker "${java[@]}" kafka.Kafka "$properties"
    wait_until broker grep -q 'Kafka Server started' "$DIR/broker.log"
}

kafka_start() {
    kafka_properties >"$DIR/server.properties"
    kafka_run
}

kafka_exports() {
    export_line KAFKA_BROKERS "127.0.0.1:$(port broker)"
}
