# shellcheck shell=bash
# A Kafka node with two more listeners: SASL (PLAIN and SCRAM) over TLS, and TLS with
# client certificates. Its certificate and password are made anew for each node.

# shellcheck source=scripts/servers/kafka.sh
source "$SERVERS/kafka.sh"

kafka_secure_install() {
    kafka_install
    need openssl openssl
}

# One self-signed certificate serves as the authority, the node's and the client's.
kafka_secure_credentials() {
    openssl req -x509 -newkey rsa:2048 -noenc -days 30 -subj /CN=localhost \
        -addext subjectAltName=IP:127.0.0.1 -keyout "$DIR/key.pem" -out "$DIR/cert.pem" 2>/dev/null
    cat "$DIR/key.pem" "$DIR/cert.pem" >"$DIR/keystore.pem"
    openssl rand -hex 12 >"$DIR/password"
}

kafka_secure_start() {
    local password modules=org.apache.kafka.common.security
    [[ -s $DIR/password ]] || kafka_secure_credentials
    password=$(<"$DIR/password")
    {
        kafka_properties "SASL_SSL://127.0.0.1:$(port sasl)" "SSL://127.0.0.1:$(port tls)"
        cat <<PROPERTIES
ssl.keystore.type=PEM
ssl.keystore.location=$DIR/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location=$DIR/cert.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=$modules.plain.PlainLoginModule required user_stormy="$password";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=$modules.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=$modules.scram.ScramLoginModule required;
PROPERTIES
    } >"$DIR/server.properties"
    kafka_run --add-scram "SCRAM-SHA-256=[name=stormy,password=$password]" \
        --add-scram "SCRAM-SHA-512=[name=stormy,password=$password]"
}

kafka_secure_exports() {
    export_line KAFKA_SASL_BROKERS "127.0.0.1:$(port sasl)"
    export_line KAFKA_TLS_BROKERS "127.0.0.1:$(port tls)"
    export_line KAFKA_USER stormy
    export_line KAFKA_PASSWORD "$(<"$DIR/password")"
    export_line KAFKA_CERTIFICATE "$DIR/cert.pem"
    export_line KAFKA_KEY "$DIR/key.pem"
}
