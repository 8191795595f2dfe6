//! A topology's shape, for people to look at.

use std::fmt;

use serde::Serialize;

use super::Topology;
use super::lower::widths;
use crate::error::RunError;
use crate::tuple::field::Field;
use crate::tuple::schema::Schema;

/// A topology's components and edges. See [`Topology::outline`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Outline {
    /// Each comes after those that feed it.
    pub components: Vec<ComponentOutline>,
    /// The edges between them.
    pub edges: Vec<EdgeOutline>,
}

/// A component of an [`Outline`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ComponentOutline {
    /// Its name in the topology.
    pub name: &'static str,
    /// Whether it is a spout rather than a bolt.
    pub is_spout: bool,
    /// The name of its struct.
    pub type_name: &'static str,
    /// How many tasks it has, once settings are applied.
    pub tasks: usize,
}

/// An edge of an [`Outline`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EdgeOutline {
    /// The position of the component that it leaves.
    pub from: usize,
    /// The stream that it leaves, unless that is the default one.
    pub stream: Option<&'static str>,
    /// The position of the bolt that it feeds.
    pub to: usize,
    /// Its grouping, as it was written.
    pub grouping: &'static str,
    /// The name and type of each field of the stream.
    pub emits: Vec<(&'static str, String)>,
    /// The name and type of each field that the bolt reads, which are all that the edge carries.
    pub carries: Vec<(&'static str, String)>,
}

impl Topology<'_, '_> {
    /// Describes the topology without starting anything. It fails if a number of tasks is refused.
    pub fn outline(&self) -> Result<Outline, RunError> {
        let declared = &self.graph.components;
        let components = declared.iter().zip(widths(declared, &self.settings)?);
        let components = components.map(|(component, tasks)| {
            let path = component.type_name.split('<').next();
            ComponentOutline {
                name: component.name,
                is_spout: component.is_spout,
                type_name: path.map_or("", last_segment),
                tasks,
            }
        });
        let edges = self.graph.links.iter().map(|link| EdgeOutline {
            from: link.from,
            stream: link.stream_name,
            to: link.to,
            grouping: link.grouping,
            emits: (link.emits)(),
            carries: (link.carries)(),
        });
        Ok(Outline {
            components: components.collect(),
            edges: edges.collect(),
        })
    }
}

pub(super) type FieldList = fn() -> Vec<(&'static str, String)>;

pub(super) fn fields_of<S: Schema>() -> Vec<(&'static str, String)> {
    let mut types = Vec::new();
    S::Fields::name_types(&mut types);
    let types = types.into_iter().map(without_paths);
    S::NAMES.iter().copied().zip(types).collect()
}

fn without_paths(type_name: &str) -> String {
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_:".contains(letter);
    let paths = type_name.split_inclusive(|letter| !is_in_path(letter));
    let optional = concat!(env!("CARGO_CRATE_NAME"), "::tuple::field::Optional<");
    let shorten = |path| match path == optional {
        true => "Option<",
        false => last_segment(path),
    };
    paths.map(shorten).collect()
}

fn last_segment(path: &str) -> &str {
    path.rsplit_once("::").map_or(path, |(_, last)| last)
}

impl Outline {
    /// The graph as a Mermaid flowchart.
    pub fn mermaid(&self) -> impl fmt::Display {
        // Nodes are numbered, since names such as `end` are Mermaid's own.
        let label = |lines: Vec<String>| {
            let escape = |line: &String| {
                let special = ['#', '"', '<', '>', '&', '|'].into_iter();
                special.fold(line.clone(), |line, letter| {
                    line.replace(letter, &format!("#{};", u32::from(letter)))
                })
            };
            Vec::from_iter(lines.iter().map(escape)).join("<br>")
        };
        fmt::from_fn(move |f| {
            writeln!(f, "flowchart LR")?;
            for (at, component) in self.components.iter().enumerate() {
                let text = label(component.label());
                match component.is_spout {
                    true => writeln!(f, "    n{at}([\"{text}\"])")?,
                    false => writeln!(f, "    n{at}[\"{text}\"]")?,
                }
            }
            self.edges.iter().try_for_each(|edge| {
                let text = label(edge.label());
                writeln!(f, "    n{} -->|\"{text}\"| n{}", edge.from, edge.to)
            })
        })
    }

    /// The graph in Graphviz's DOT language.
    pub fn dot(&self) -> impl fmt::Display {
        let label = |lines: Vec<String>| {
            let text = lines.join("\n").replace('\\', "\\\\");
            text.replace('"', "\\\"").replace('\n', "\\n")
        };
        fmt::from_fn(move |f| {
            writeln!(f, "digraph topology {{\n    rankdir=LR;")?;
            for component in &self.components {
                let (name, text) = (component.name, label(component.label()));
                let shape = if component.is_spout { "ellipse" } else { "box" };
                writeln!(f, "    \"{name}\" [shape={shape}, label=\"{text}\"];")?;
            }
            for edge in &self.edges {
                let [from, to] = [edge.from, edge.to].map(|at| self.components[at].name);
                let text = label(edge.label());
                writeln!(f, "    \"{from}\" -> \"{to}\" [label=\"{text}\"];")?;
            }
            writeln!(f, "}}")
        })
    }
}

impl ComponentOutline {
    fn label(&self) -> Vec<String> {
        let name = match self.tasks {
            1 => self.name.to_owned(),
            tasks => format!("{} ×{tasks}", self.name),
        };
        vec![name, self.type_name.to_owned()]
    }
}

impl EdgeOutline {
    fn label(&self) -> Vec<String> {
        let stream = self.stream.map(|stream| format!(".{stream}"));
        let fields = (self.carries.iter()).map(|(name, kind)| format!("{name}: {kind}"));
        let lines = stream.into_iter().chain([self.grouping.to_owned()]);
        lines.chain(fields).collect()
    }
}
