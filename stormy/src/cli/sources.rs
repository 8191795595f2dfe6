//! Gathers settings from a file, the environment and the flags.
//!
//! Each value is rewritten as a flag, so all three share one parser, in which the last one wins.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap::{ArgMatches, CommandFactory, Parser};
use toml::de::{DeTable, DeValue};

use super::extension::Invocation;
use super::settings::Settings;

const PREFIX: &str = "STORMY_";

/// Adds a flag for each setting, unless the program has one of that name.
pub(super) fn add_flags(program: clap::Command) -> clap::Command {
    let settings = Settings::command();
    let flags = settings.get_arguments().filter_map(|flag| {
        let name = flag.get_long()?;
        let is_taken = (program.get_arguments()).any(|own| own.get_long() == Some(name));
        (!is_taken).then(|| flag.clone().id(id_of(name)).help_heading("Settings"))
    });
    let flags: Vec<_> = flags.collect();
    program.args(flags).after_help(
        "Settings also come from the environment, as in STORMY_MAX_PENDING=500, and from the file, as \
         in max-pending = 500. Flags override the environment, which overrides the file.",
    )
}

/// The variables that are set and that a flag or a setting reads.
pub(super) fn variables(program: &clap::Command) -> Vec<(OsString, OsString)> {
    let settings = Settings::command();
    let names: Vec<_> = (settings.get_arguments().filter_map(|it| it.get_long())).collect();
    let commands = program.get_subcommands().chain([program]);
    let flags = Vec::from_iter(commands.flat_map(clap::Command::get_arguments)).into_iter();
    let is_read = |(variable, _): &(OsString, OsString)| {
        let setting = variable.to_str().and_then(|it| it.strip_prefix(PREFIX));
        setting.is_some_and(|it| names.contains(&&normal(it)[..]))
            || flags.clone().any(|flag| flag.get_env() == Some(variable))
    };
    std::env::vars_os().filter(is_read).collect()
}

fn id_of(setting: &str) -> String {
    format!("stormy {setting}")
}

pub(super) fn gather(matches: &ArgMatches) -> Result<Settings, String> {
    let settings = Settings::command();
    let names: Vec<_> = (settings.get_arguments().filter_map(|it| it.get_long())).collect();
    let mut given = from_environment(&names)?;
    for name in &names {
        let values = matches.try_get_raw(&id_of(name)).ok().flatten();
        given.extend(values.into_iter().flatten().map(|it| flag(name, it)));
    }
    if let Some(path) = parse(&given)?.config {
        let path = std::env::var_os(Invocation::CONFIG_COPY).map_or(path, Into::into);
        given.splice(..0, from_file(&path, &names)?);
    }
    parse(&given)
}

fn flag(name: &str, value: &OsStr) -> OsString {
    OsString::from_iter([OsStr::new(&format!("--{name}=")), value])
}

fn parse(flags: &[OsString]) -> Result<Settings, String> {
    Settings::try_parse_from(flags).map_err(|error| cause_of(&error))
}

/// One of clap's errors, without the advice around it.
pub(super) fn cause_of(error: &clap::Error) -> String {
    let text = error.to_string();
    let first = text.lines().next().unwrap_or_default();
    first.trim_start_matches("error: ").to_owned()
}

fn checked(name: &str, value: &OsStr) -> Result<OsString, String> {
    let flag = flag(name, value);
    parse(std::slice::from_ref(&flag)).map(|_| flag)
}

fn normal(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

fn from_environment(names: &[&str]) -> Result<Vec<OsString>, String> {
    let mut flags = Vec::new();
    for (variable, value) in std::env::vars_os().filter(|(_, value)| !value.is_empty()) {
        let variable = variable.to_string_lossy();
        let Some(name) = variable.strip_prefix(PREFIX).map(normal) else {
            continue;
        };
        // Other programs use the prefix too, as Kubernetes does for a service named `stormy`.
        match near_miss(&name, names) {
            Some(found) if found == name => {
                flags.push(checked(found, &value).map_err(|cause| format!("{variable}: {cause}"))?)
            }
            Some(near) => {
                let near = near.to_ascii_uppercase().replace('-', "_");
                return Err(format!(
                    "{variable} is not a setting; did you mean {PREFIX}{near}?"
                ));
            }
            None => {}
        }
    }
    Ok(flags)
}

fn from_file(path: &Path, names: &[&str]) -> Result<Vec<OsString>, String> {
    let file = path.display();
    let text = std::fs::read_to_string(path);
    let text = text.map_err(|error| format!("cannot read {file}: {error}"))?;
    let at = |offset: usize, cause: &str| {
        let line = text[..text.floor_char_boundary(offset)]
            .matches('\n')
            .count()
            + 1;
        format!("{file}, line {line}: {cause}")
    };
    let table = DeTable::parse(&text)
        .map_err(|error| at(error.span().unwrap_or_default().start, error.message()))?;
    let mut flags = Vec::new();
    for (key, value) in table.get_ref() {
        let found = entry(key.get_ref(), value.get_ref(), names);
        flags.extend(found.map_err(|cause| at(key.span().start, &cause))?);
    }
    Ok(flags)
}

fn entry(key: &str, value: &DeValue<'_>, names: &[&str]) -> Result<Vec<OsString>, String> {
    let name = normal(key);
    if name == "config" {
        return Err("one file of settings cannot name another".into());
    }
    if !names.contains(&&name[..]) {
        let hint = did_you_mean(&name, names).unwrap_or_else(|| "see --help".into());
        return Err(format!("`{key}` is not a setting; {hint}"));
    }
    let is_list =
        |it: &clap::Arg| it.get_long() == Some(&name) && it.get_value_delimiter().is_some();
    let takes_several = Settings::command().get_arguments().any(is_list);
    let values: Option<Vec<_>> = match value {
        DeValue::Array(items) if takes_several => {
            items.iter().map(|it| plain(it.get_ref())).collect()
        }
        DeValue::Table(table) if takes_several => (table.iter())
            .map(|(key, it)| Some(format!("{}={}", key.get_ref(), plain(it.get_ref())?)))
            .collect(),
        single => plain(single).map(|text| vec![text]),
    };
    let values = values.ok_or_else(|| format!("`{key}` cannot be this {}", value.type_str()))?;
    (values.iter().map(|it| checked(&name, it.as_ref()))).collect()
}

fn plain(value: &DeValue<'_>) -> Option<String> {
    match value {
        DeValue::String(text) => Some(text.to_string()),
        DeValue::Integer(number) => Some(number.to_string()),
        DeValue::Float(number) => Some(number.to_string()),
        DeValue::Boolean(truth) => Some(truth.to_string()),
        _ => None,
    }
}

fn near_miss<'a>(name: &str, names: &[&'a str]) -> Option<&'a str> {
    let scored = names.iter().map(|it| (strsim::jaro(name, it), *it));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(score, _)| *score > 0.8).map(|(_, it)| it)
}

pub(super) fn did_you_mean(name: &str, names: &[&str]) -> Option<String> {
    near_miss(name, names).map(|near| format!("did you mean `{near}`?"))
}
