//! Wiring that must not compile. Each mistake has a corrected twin that must, so that it is
//! the mistake which the compiler refuses.

macro_rules! program {
    ($mode:literal, $bolt:literal, $edge:literal) => {
        concat!(
            "```",
            $mode,
            "
            use stormy::prelude::*;
            #[derive(Schema)]
            struct Shop { key: String, value: u64, name: String, longitude: f64, latitude: f64 }

            let redis = stormy_redis::Redis::new(\"redis://127.0.0.1:6379\").unwrap();
            let _ = topology! {
                spout shops = Iter::rows(Vec::<Shop>::new());
                bolt last[2] = redis.",
            $bolt,
            ";
                shops -> ",
            $edge,
            " -> last;
            };\n```"
        )
    };
}

macro_rules! mistakes {
    ($($name:ident: $bolt:literal, $wrong:literal, $right:literal;)+) => {$(
        #[doc = program!("compile_fail", $bolt, $wrong)]
        #[doc = program!("no_run", $bolt, $right)]
        mod $name {}
    )+};
}

mistakes! {
    shuffled_strings: "strings().store()", "shuffle", "fields(key)";
    shuffled_pushes: "lists().store()", "shuffle", "global";
    shuffled_positions: "geo(\"g\").store()", "shuffle", "fields(key)";
    grouped_by_another_field: "hash(\"h\").store()", "fields(name)", "fields(key)";
    grouped_by_more_than_the_key: "hash(\"h\").store()", "fields(key, value)", "fields(key)";
    key_split_between_tasks: "sorted_set(\"z\").store()", "partial_key(key)", "fields(key)";
    no_value: "hash(\"h\").store()", "select(key) -> global", "select(key, value) -> global";
    no_key: "hash(\"h\").lookup::<_, u64>()",
        "select(name) -> shuffle", "select(name as key) -> shuffle";
    misspelt_field: "set(\"s\").filter()", "select(nmae) -> shuffle", "select(name) -> shuffle";
    text_as_increment: "strings().increment()",
        "select(key, name as value) -> shuffle", "select(key, value) -> shuffle";
}
