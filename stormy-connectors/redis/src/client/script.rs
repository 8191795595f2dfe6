/// A script that the server runs atomically, called by its hash.
pub(crate) struct Script {
    pub(super) source: &'static str,
    pub(super) hash: String,
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Self {
            source,
            hash: redis::Script::new(source).get_hash().to_owned(),
        }
    }
}
