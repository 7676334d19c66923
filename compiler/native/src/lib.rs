//! The loop IR to native code, for the processor that the compiler runs on.

mod arithmetic;
mod lanes;
mod scalar;
mod target;
mod x86;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module as _, ModuleReloc};
use crystal_loops::{Function, FunctionId, Module};

pub use target::vector_bits;

/// The code of a module. It is freed on drop, so no address in it may be used after that.
pub struct Code {
    /// Only `drop` takes it.
    memory: Option<JITModule>,
    addresses: Vec<usize>,
}

impl Code {
    /// The address of a function that is an entry.
    pub fn address(&self, entry: FunctionId) -> usize {
        self.addresses[entry.0 as usize]
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take() {
            // SAFETY: only plain addresses leave a `Code`, and whoever calls one must keep the `Code` alive.
            unsafe { memory.free_memory() }
        }
    }
}

/// The processor is not supported, there is no memory for the code, or a function is beyond Cranelift's limits.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    fn new(cause: impl fmt::Display) -> Error {
        Error(cause.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot generate native code: {}", self.0)
    }
}

impl std::error::Error for Error {}

pub fn compile(module: &Module) -> Result<Code, Error> {
    let isa = target::host()?;
    let routines = compile_routines(module, &*isa)?;
    link(isa, &routines)
}

/// The width of a kernel that is too wide for Cranelift.
fn wide_bits(function: &Function) -> Option<u32> {
    function.vector_bits().filter(|&bits| bits > target::CRANELIFT_BITS)
}

/// The Cranelift IR of each function that Cranelift compiles.
pub fn clif_text(module: &Module) -> Result<String, Error> {
    let isa = target::host()?;
    let mut worker = Worker::new(module, &*isa);
    let text = |number| {
        worker.translate(number);
        format!("; {}\n{}\n", module.functions[number].name, worker.context.func.display())
    };
    Ok((0..module.functions.len()).filter(|&number| wide_bits(&module.functions[number]).is_none()).map(text).collect())
}

/// The assembly code of each function.
pub fn asm_text(module: &Module) -> Result<String, Error> {
    let isa = target::host()?;
    let mut worker = Worker::new(module, &*isa);
    let text = |number| {
        let listing = worker.compile(number, true)?.listing;
        Ok(format!("; f{number} {}\n{listing}\n", module.functions[number].name))
    };
    (0..module.functions.len()).map(text).collect()
}

/// The machine code of one function, before it has an address.
struct Routine {
    bytes: Vec<u8>,
    relocations: Vec<ModuleReloc>,
    /// Empty unless it was asked for.
    listing: String,
}

/// What one thread needs to compile routines, kept so that they share allocations.
struct Worker<'a> {
    module: &'a Module,
    isa: &'a dyn TargetIsa,
    context: Context,
    builder: FunctionBuilderContext,
}

impl<'a> Worker<'a> {
    fn new(module: &'a Module, isa: &'a dyn TargetIsa) -> Self {
        Worker { module, isa, context: Context::new(), builder: FunctionBuilderContext::new() }
    }

    fn translate(&mut self, number: usize) {
        self.context.clear();
        scalar::translate(self.module, number, self.isa, &mut self.context.func, &mut self.builder);
    }

    fn compile(&mut self, number: usize, listing: bool) -> Result<Routine, Error> {
        let function = &self.module.functions[number];
        if let Some(bits) = wide_bits(function) {
            return x86::compile(function, bits, listing);
        }
        self.translate(number);
        self.context.set_disasm(listing);
        if let Err(error) = self.context.compile(self.isa, &mut ControlPlane::default()) {
            return Err(Error(format!("{:?}", error.inner)));
        }
        let code = self.context.take_compiled_code().expect("compiling leaves the code in the context");
        let id = FuncId::from_u32(number as u32);
        let relocation = |relocation| ModuleReloc::from_mach_reloc(relocation, &self.context.func, id);
        let relocations = code.buffer.relocs().iter().map(relocation).collect();
        Ok(Routine { bytes: code.code_buffer().to_vec(), relocations, listing: code.vcode.unwrap_or_default() })
    }
}

/// About half a millisecond of compiling, which is worth starting a thread for.
const INSTRUCTIONS_PER_THREAD: usize = 100;

/// Translation recurses as deep as blocks nest.
const THREAD_STACK_BYTES: usize = 16 << 20;

fn compile_routines(module: &Module, isa: &dyn TargetIsa) -> Result<Vec<Routine>, Error> {
    let mut queue: Vec<_> = module.functions.iter().map(|function| function.body.size()).zip(0..).collect();
    queue.sort_unstable_by(|a, b| b.cmp(a));
    let beside_largest: usize = queue.iter().skip(1).map(|(size, _)| size).sum();
    let mut helpers = (beside_largest / INSTRUCTIONS_PER_THREAD).min(queue.len().saturating_sub(1));
    if helpers > 0 {
        helpers = helpers.min(std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1));
    }

    let next = AtomicUsize::new(0);
    let work = || {
        let mut worker = Worker::new(module, isa);
        let taken = std::iter::from_fn(|| queue.get(next.fetch_add(1, Ordering::Relaxed)));
        taken.map(|&(_, number)| (number, worker.compile(number, false))).collect::<Vec<_>>()
    };
    let mut routines = std::thread::scope(|scope| {
        // If a thread cannot start, the others do its share.
        let spawn = |_| std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (0..helpers).filter_map(spawn).collect();
        let mut routines = work();
        for helper in helpers {
            routines.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        routines
    });
    routines.sort_unstable_by_key(|(number, _)| *number);
    routines.into_iter().map(|(_, routine)| routine).collect()
}

/// A cache line, so that the alignment of a loop does not depend on other routines.
const ROUTINE_ALIGNMENT: usize = 64;

/// Room that the linker may ask for, to extend the reach of a call.
const VENEER_BYTES: usize = 24;

const LARGEST_PAGE_BYTES: usize = 64 << 10;

/// Places all the routines in one mapping, which keeps every call within reach.
fn link(isa: OwnedTargetIsa, routines: &[Routine]) -> Result<Code, Error> {
    let room = |routine: &Routine| routine.bytes.len() + VENEER_BYTES * routine.relocations.len() + ROUTINE_ALIGNMENT;
    // The arena grows by whole pages, without counting what was left of the last one.
    let size = 2 * routines.iter().map(room).sum::<usize>() + LARGEST_PAGE_BYTES;
    let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
    builder.memory_provider(Box::new(ArenaMemoryProvider::new_with_size(size).map_err(Error::new)?));
    let mut code = Code { memory: None, addresses: Vec::new() };
    let memory = code.memory.insert(JITModule::new(builder));

    // The linker never looks at signatures, and numbers functions in the order of their declarations.
    let signature = memory.make_signature();
    let mut ids = Vec::with_capacity(routines.len());
    for routine in routines {
        let id = memory.declare_anonymous_function(&signature).map_err(Error::new)?;
        memory
            .define_function_bytes(id, ROUTINE_ALIGNMENT as u64, &routine.bytes, &routine.relocations)
            .map_err(Error::new)?;
        ids.push(id);
    }
    memory.finalize_definitions().map_err(Error::new)?;
    code.addresses = ids.into_iter().map(|id| memory.get_finalized_function(id) as usize).collect();
    Ok(code)
}
