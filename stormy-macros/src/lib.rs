//! The macros of stormy. Use them through the `stormy` crate.
//!
//! Each parses its input, checks what can be told from the tokens alone, and generates code that has the
//! compiler check the rest.

mod component;
mod names;
mod schema;
mod topology;

use proc_macro::TokenStream;

/// Declares a struct to be a spout, and the tuples that it emits.
///
/// | Argument | Meaning |
/// |---|---|
/// | `output(name: Type, ..)` | The default stream. Its struct is `{Spout}Output` |
/// | `output = S` | The default stream has the schema `S` |
/// | `stream(name(field: Type, ..))`, `stream(name = S)` | A named stream. Its struct is `{Spout}{Name}` |
/// | `direct`, `stream(direct name(..))` | Emits on that stream name their task |
/// | `id = Type` | The id of a tracked message |
/// | `async` | It implements `AsyncSpout` rather than `Spout` |
/// | `event_time(name)` | This output field is each tuple's time, from which watermarks are made |
/// | `state(name, ..)` | Checkpoints keep these fields of the struct, for each task |
/// | `checkpoint` | It implements `Checkpointed` |
#[proc_macro_attribute]
pub fn spout(arguments: TokenStream, item: TokenStream) -> TokenStream {
    component::expand(component::Role::Spout, arguments.into(), item.into()).into()
}

/// Declares a struct to be a bolt, and the tuples that it reads and emits.
///
/// | Argument | Meaning |
/// |---|---|
/// | `input(name: Type, ..)` | The fields that it reads from any stream that has them |
/// | `input = S` | It reads the fields of the schema `S`. If that is a type parameter, it takes whole tuples |
/// | `output(..)`, `stream(..)`, `direct`, `event_time(..)`, `state(..)`, `checkpoint` | As for [`#[spout]`](macro@spout) |
/// | `key(name, ..)` | It implements `KeyedBolt`, with a state for each value of these input fields |
/// | `ordered_by(name, ..)` | It has no state, but needs each value of these fields to go to one task |
/// | `async` | It implements `AsyncBolt` rather than `Bolt` |
/// | `window(name)`, `window` | It implements `WindowBolt`, by the time in this input field or by arrival |
/// | `left(name: Type, ..)`, `right(..)` | With a `key` and a `window`, it implements `JoinBolt` and has these two inputs |
///
/// Every bolt also has the stream `errors`, with its input fields and `error: str`.
#[proc_macro_attribute]
pub fn bolt(arguments: TokenStream, item: TokenStream) -> TokenStream {
    component::expand(component::Role::Bolt, arguments.into(), item.into()).into()
}

/// Makes a struct with named fields a tuple schema. Text is `&'a str`, or `String` if it is owned.
#[proc_macro_derive(Schema)]
pub fn derive_schema(item: TokenStream) -> TokenStream {
    schema::derive::expand(item.into())
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Declares components and the edges between them, checks every edge, and gives a `Topology`.
///
/// ```text
/// spout name = value;         one task, with this value
/// bolt name[n] = expression;  n tasks, each built by the expression when the topology starts
///
/// a -> grouping -> b -> grouping -> c;         a chain
/// [a, b] -> grouping -> [c, d];                an edge from each to each
/// a.stream -> grouping -> b;                   a named stream
/// a -> grouping -> j.left;                     one side of a join
/// a -> select(x, y as z) -> grouping -> b;     only these fields, renamed
/// ```
///
/// The groupings are `shuffle`, `fields(a, ..)`, `all`, `global`, `none`, `direct`,
/// `local_or_shuffle`, `partial_key(a, ..)` and `custom(|tuple, tasks| ..)`.
#[proc_macro]
pub fn topology(input: TokenStream) -> TokenStream {
    topology::expand(input.into()).into()
}
