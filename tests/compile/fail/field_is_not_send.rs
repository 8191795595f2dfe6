use stormy::prelude::*;

#[spout(output(name: std::rc::Rc<str>))]
struct Names;

impl Spout for Names {
    fn next_tuple(&mut self, _: &mut Output<Self>) -> Result<Next> {
        Ok(Next::Done)
    }
}

fn main() {}
