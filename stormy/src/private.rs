//! What generated code refers to. None of it is stable.

pub use crate::checkpoint::participant::{AnyParticipant, StateField, StateFields, checkpointed};
pub use crate::component::declared::{DeclaredOutput, Launch, NoId, Stamped, kind};
pub use crate::topology::builder::{AsBolt, AsSpout, Graph, Instances};
pub use crate::topology::checks::{
    Allows, By, Label, Scatter, Unless, allows, bolt, has_output, join, runs, spout, type_of,
};
pub use crate::transport::stream::{AnyStream, Streams};
pub use crate::tuple::codec::{HasCodec, KeyCodec, KeyProbe, LacksCodec};
pub use crate::tuple::field::{Cons, Slot};
pub use crate::tuple::hash::{
    AnyRouting, CanGroup, FieldHasher, KeyHasher, KeyMask, KeyOf, KeySchema, Keyed, Keying, Routing,
};
pub use crate::tuple::inspect::{Probe, ShowDebug, ShowOpaque, WeighOpaque, WeighSerialized};
pub use crate::tuple::matching::{Has, Lend, Projection, Whole};
pub use crate::tuple::schema::{Slots, copy_row, debug_row, describe};
pub use crate::tuple::wire::{Codecs, Crosses, StaysHere, ValueProbe};
