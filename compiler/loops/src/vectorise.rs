use crate::ir::*;
pub struct Vectoriser;
pub struct Source<'a> {
    pub function: &'a Function,
    pub each: &'a For,
    pub values: &'a [Option<Value>],
}
impl Vectoriser {
    pub fn progress(&self) -> usize {
        0
    }
    pub fn emit_loop(&mut self, _: &mut crate::build::Builder, _: For, _: Source) -> Vec<Value> {
        vec![]
    }
}
