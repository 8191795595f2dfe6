# shellcheck shell=bash
# Hadoop's MiniDFSCluster: a NameNode and a DataNode in one process.

hdfs_install() {
    local jars
    need javac default-jdk-headless
    jars=$(maven_classpath hdfs/pom.xml)
    javac -Xlint:all -Werror -proc:none -cp "$jars" -d "$DIR/classes" "$SERVERS/hdfs/HdfsServer.java"
}

hdfs_start() {
    running hdfs || rm -f "$DIR/ready"
    spawn hdfs java -Xmx512m -XX:+UseSerialGC -Djava.io.tmpdir="$DIR" \
        -Dhadoop.log.dir="$DIR" -Dtest.build.data="$DIR" \
        -cp "$DIR/classes:$SERVERS/hdfs:$(maven_classpath hdfs/pom.xml)" \
        HdfsServer "$DIR/data" "$(port namenode)" "$DIR/ready"
    wait_until hdfs test -e "$DIR/ready"
}

hdfs_exports() {
    export_line HDFS_URL "hdfs://127.0.0.1:$(port namenode)"
}
