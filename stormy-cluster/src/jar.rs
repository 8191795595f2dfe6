//! The jar that Storm hands to every worker: the bridge, this program, and a script that starts it.
//!
//! Flags and variables are in the script rather than in the topology's settings, which Storm logs and
//! shows, since they may hold passwords.

use std::ffi::OsStr;
use std::io::{Cursor, Write};
use std::os::unix::ffi::OsStrExt;
use std::{env, fs};

use stormy::Result;
use stormy::cli::Invocation;
use stormy::remote::Vetted;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

pub const VETTED: &str = "vetted.json";

/// Compiled from `bridge/` by `scripts/build-bridge`, so that users need no JDK.
const CLASSES: [(&str, &[u8]); 3] = [
    (
        "stormy/Bolt.class",
        include_bytes!("../bridge/stormy/Bolt.class"),
    ),
    (
        "stormy/Bridge.class",
        include_bytes!("../bridge/stormy/Bridge.class"),
    ),
    (
        "stormy/Spout.class",
        include_bytes!("../bridge/stormy/Spout.class"),
    ),
];

pub fn build(vetted: &Vetted, invocation: &Invocation) -> Result<Vec<u8>> {
    let program = env::current_exe()?;
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let read = |path: &std::path::Path| {
        fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))
    };
    let mut jar = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, bytes: &[u8]| -> Result<()> {
        jar.start_file(name, SimpleFileOptions::default())?;
        Ok(jar.write_all(bytes)?)
    };
    CLASSES
        .iter()
        .try_for_each(|(name, bytes)| add(name, bytes))?;
    add(&format!("resources/bin/{name}"), &read(&program)?)?;
    add(&format!("resources/{VETTED}"), &serde_json::to_vec(vetted)?)?;
    if let Some(config) = &invocation.config {
        add("resources/settings.toml", &read(config)?)?;
    }
    add("resources/launch", &script(&name, invocation)?)?;
    Ok(jar.finish()?.into_inner())
}

fn script(program: &str, invocation: &Invocation) -> Result<Vec<u8>> {
    // The pipes move aside before the program starts, so nothing that it prints can get into them.
    let mut lines = vec![
        br#"exec 3<&0 4>&1 </dev/null >&2; here=$(cd "$(dirname "$0")" && pwd)"#.to_vec(),
        [br#"program="$here"/bin/"#, &quoted(program)[..]].concat(),
        // Storm unpacks files without their modes.
        br#"chmod +x "$program""#.to_vec(),
        // Storm deletes the worker's own directory, so no relative path may lead there.
        [
            b"cd ",
            &quoted(env::current_dir()?)[..],
            b" 2>/dev/null || cd /",
        ]
        .concat(),
    ];
    if invocation.config.is_some() {
        lines.push(
            format!(
                r#"export {}="$here/settings.toml""#,
                Invocation::CONFIG_COPY
            )
            .into(),
        );
    }
    for (name, value) in &invocation.variables {
        lines.push([b"export ", &quoted(name)[..], b"=", &quoted(value)].concat());
    }
    let arguments = Vec::from_iter(env::args_os().skip(1).map(quoted)).join(&b' ');
    lines.push(
        [
            br#"exec "$program" "#,
            &arguments[..],
            br#" --as-worker "$here""#,
        ]
        .concat(),
    );
    Ok(lines.join(&b'\n'))
}

/// One word of a shell script that stands for exactly this text.
fn quoted(text: impl AsRef<OsStr>) -> Vec<u8> {
    let pieces = Vec::from_iter(text.as_ref().as_bytes().split(|&byte| byte == b'\''));
    [b"'", &pieces.join(&br"'\''"[..])[..], b"'"].concat()
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn any_text_stays_text_in_the_script() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 12] = [
            b"'",
            b"\"",
            b"\\",
            b"$(id)",
            b"`id`",
            b" ",
            b"\n",
            b"*",
            b";",
            b"a",
            b"\xff",
            "é".as_bytes(),
        ];
        let mut text = |_| {
            Vec::from_iter((0..random.usize(..6)).map(|_| pieces[random.usize(..pieces.len())]))
                .concat()
        };
        let texts = Vec::from_iter((0..300).map(&mut text));
        let words = Vec::from_iter(texts.iter().map(|text| quoted(OsStr::from_bytes(text))));
        let script = [br"printf '%s\0' ", &words.join(&b' ')[..]].concat();
        let printed = Command::new("sh")
            .arg("-c")
            .arg(OsStr::from_bytes(&script))
            .output()
            .unwrap();
        assert_eq!(printed.stdout, [texts.join(&0), vec![0]].concat());
    }
}
