//! A whole program, written with nothing but the prelude.

#[path = "../../outside/main.rs"]
mod program;

#[test]
fn runs_to_its_end() -> stormy::Result<()> {
    program::main()
}
