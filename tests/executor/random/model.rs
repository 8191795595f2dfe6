//! A random topology as plain data, and what running it one tuple at a time gives.

use std::collections::HashMap;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Left,
    Right,
    A,
    B,
    /// The async one.
    C,
    D,
    /// Reads the `errors` streams.
    Rejects,
}

/// Each node has a stream for each grouping.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grouping {
    Shuffle,
    Fields,
    All,
    Global,
    Direct,
    PartialKey,
    Custom,
}

/// `topology!` fixes its edges when it compiles, so it has all of these, and a plan picks those that
/// carry tuples.
const STREAMS: [(Node, Grouping, &[Node]); 22] = {
    use Grouping::*;
    use Node::*;
    [
        (Left, Shuffle, &[A]),
        (Left, Fields, &[B]),
        (Left, All, &[C]),
        (Left, Global, &[D]),
        (Left, Direct, &[A]),
        (Right, Shuffle, &[B]),
        (Right, Fields, &[A, C]),
        (Right, PartialKey, &[A]),
        (Right, Custom, &[B]),
        (A, Shuffle, &[B, C]),
        (A, Fields, &[D]),
        (A, All, &[B]),
        (A, Global, &[C]),
        (A, Direct, &[C]),
        (A, Custom, &[D]),
        (B, Shuffle, &[D]),
        (B, Fields, &[C]),
        (B, All, &[D]),
        (B, PartialKey, &[D]),
        (C, Shuffle, &[D]),
        (C, Fields, &[D]),
        (C, Direct, &[D]),
    ]
};

/// A message is not failed on its last attempt, so every run can end.
pub const ATTEMPTS: usize = 3;

/// What a bolt does with a tuple, besides emitting its children.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Ack,
    Fail,
    /// Returns an error, which goes to the `errors` stream.
    Divert,
    HoldAndAck,
    HoldAndFail,
    HoldAndDrop,
}

/// What happens to the run once it has executed so many tuples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upset {
    Nothing,
    Pause,
    Stop,
    Cancel,
    Crash,
}

/// A tuple's identity: the attempt at a message that it descends from, and a hash of its way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuple {
    pub attempt: usize,
    pub path: u64,
}

impl Tuple {
    pub fn root(attempt: usize) -> Self {
        let path = attempt as u64;
        Self { attempt, path }
    }

    pub fn key(self) -> String {
        "k".repeat(self.path as usize % 37)
    }
}

/// One execution, with its task where the grouping leaves no choice.
pub type Execution = (Node, Option<usize>, u64);

/// All that one attempt at a message leads to.
#[derive(Default)]
pub struct Tree {
    pub executions: HashMap<Execution, usize>,
    pub size: usize,
    pub fails: bool,
}

#[derive(Debug)]
pub struct Plan {
    seed: u64,
    streams: Vec<(Node, Grouping, &'static [Node])>,
    widths: [usize; 7],
    /// One tuple in this many is treated specially.
    rarity: u32,
    pub messages: usize,
    pub max_pending: Option<usize>,
    pub watched: bool,
    pub ordered: bool,
    pub concurrency: usize,
    /// How many guards a bolt gathers before it settles them unasked.
    pub hoard: usize,
    pub upset: Upset,
    pub upset_at: usize,
}

pub fn custom_tasks(path: u64, tasks: usize) -> std::ops::Range<usize> {
    path as usize % (tasks + 1)..tasks
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        use Upset::*;
        let mut random = Rng::with_seed(seed);
        let density = random.f32() * 0.7 + 0.15;
        let mut streams = STREAMS.to_vec();
        streams.retain(|_| random.f32() < density);
        let size = 1 << random.u32(3..14);
        let mut plan = Self {
            seed,
            streams,
            widths: std::array::from_fn(|_| random.usize(1..=4)),
            rarity: 1 << random.u32(1..10),
            messages: 0,
            max_pending: random.bool().then(|| 1 << random.u32(2..8)),
            watched: random.u8(..4) == 0,
            ordered: random.bool(),
            concurrency: 1 << random.u32(..7),
            hoard: 1 << random.u32(..10),
            upset: [Nothing, Nothing, Pause, Stop, Cancel, Crash][random.usize(..6)],
            upset_at: random.usize(..size),
        };
        let mut planned = 0;
        while planned < size {
            planned += 1 + plan.tree(plan.messages * ATTEMPTS).size;
            plan.messages += 1;
        }
        plan
    }

    pub fn width(&self, node: Node) -> usize {
        self.widths[node as usize]
    }

    pub fn spout_of(message: usize) -> Node {
        [Node::Left, Node::Right][message % 2]
    }

    fn dice(&self, node: Node, tuple: Tuple, purpose: u64) -> Rng {
        let mix = |hash: u64, part: u64| Rng::with_seed(hash ^ part).u64(..);
        Rng::with_seed(
            [self.seed, node as u64, tuple.path, purpose]
                .into_iter()
                .fold(0, mix),
        )
    }

    pub fn deed(&self, node: Node, tuple: Tuple) -> Deed {
        use Deed::*;
        let mut dice = self.dice(node, tuple, 0);
        if node == Node::Rejects || dice.u32(..self.rarity) > 0 {
            return Ack;
        }
        let may_fail = tuple.attempt % ATTEMPTS < ATTEMPTS - 1;
        match [HoldAndAck, Divert, Fail, HoldAndFail, HoldAndDrop][dice.usize(..5)] {
            Divert if matches!(node, Node::A | Node::C) => Divert,
            deed @ (Fail | HoldAndFail | HoldAndDrop) if may_fail => deed,
            _ => HoldAndAck,
        }
    }

    /// What `node` emits for a tuple, with the nodes that each emit reaches.
    pub fn children(&self, node: Node, tuple: Tuple) -> Vec<(Grouping, Tuple, &'static [Node])> {
        let mut dice = self.dice(node, tuple, 1);
        let mut children = Vec::new();
        for &(_, grouping, targets) in self.streams.iter().filter(|stream| stream.0 == node) {
            for _ in 0..dice.usize(..3) {
                let path = dice.u64(..);
                children.push((grouping, Tuple { path, ..tuple }, targets));
            }
        }
        children
    }

    pub fn tree(&self, attempt: usize) -> Tree {
        let mut tree = Tree::default();
        self.emit(
            Self::spout_of(attempt / ATTEMPTS),
            Tuple::root(attempt),
            &mut tree,
        );
        tree
    }

    fn emit(&self, node: Node, tuple: Tuple, tree: &mut Tree) {
        for (grouping, child, targets) in self.children(node, tuple) {
            for &target in targets {
                let width = self.width(target);
                let tasks: Vec<_> = match grouping {
                    Grouping::Shuffle | Grouping::Fields | Grouping::PartialKey => vec![None],
                    Grouping::All => (0..width).map(Some).collect(),
                    Grouping::Global => vec![Some(0)],
                    Grouping::Direct => vec![Some(child.path as usize % width)],
                    Grouping::Custom => custom_tasks(child.path, width).map(Some).collect(),
                };
                tasks
                    .into_iter()
                    .for_each(|task| self.execute(target, task, child, tree));
            }
        }
    }

    fn execute(&self, node: Node, task: Option<usize>, tuple: Tuple, tree: &mut Tree) {
        *tree.executions.entry((node, task, tuple.path)).or_default() += 1;
        tree.size += 1;
        self.emit(node, tuple, tree);
        match self.deed(node, tuple) {
            Deed::Ack | Deed::HoldAndAck => {}
            Deed::Divert => self.execute(Node::Rejects, None, tuple, tree),
            Deed::Fail | Deed::HoldAndFail | Deed::HoldAndDrop => tree.fails = true,
        }
    }
}
