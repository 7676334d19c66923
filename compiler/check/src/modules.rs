//! Parses a program and all that it imports.

use crystal_source::{Diagnostic, FileId, Sources, Span};
use crystal_syntax::ast::{self, Item};
use crystal_value::Type;
use indexmap::IndexMap;

use crate::suggest::closest;
use crate::{limits, with_stack};

/// What an `import` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Import<'a> {
    /// `import "path"`: a file beside the importing one.
    File(&'a str),
    /// `import name`: a shipped module.
    Module(&'a str),
}

/// Finds the text of an import for the file that asks, adds it to the sources, and returns its id, or else why it
/// cannot. It must return the same id whenever it reaches the same file, the main file included.
pub type Loader<'a> = dyn FnMut(&mut Sources, FileId, Import<'_>) -> Result<FileId, String> + 'a;

/// A parsed program with all that it imports.
#[derive(Default)]
pub struct Modules {
    /// Each comes after those that it imports, so the main file is last.
    pub(crate) files: IndexMap<FileId, Module>,
    pub(crate) inputs: Vec<Input>,
}

pub(crate) struct Module {
    pub items: Vec<Item>,
    pub imports: Vec<FileId>,
}

/// An `input` of the program.
#[derive(Clone, Debug)]
pub struct Input {
    pub name: String,
    pub ty: Type,
    /// Of its name.
    pub span: Span,
}

impl Modules {
    /// The inputs that the program and its imports declare, in source order.
    pub fn inputs(&self) -> Vec<Input> {
        self.inputs.clone()
    }
}

/// Parses `main` and, through the loader, all that it imports. The errors are the program's.
pub fn load(sources: &mut Sources, main: FileId, loader: &mut Loader<'_>) -> Result<Modules, Vec<Diagnostic>> {
    let mut reader = Reader { sources, loader, modules: Modules::default(), path: Vec::new(), errors: Vec::new() };
    reader.read(main);
    if reader.errors.is_empty() { Ok(reader.modules) } else { Err(limits::first_errors(reader.errors)) }
}

struct Reader<'a, 'l> {
    sources: &'a mut Sources,
    loader: &'a mut Loader<'l>,
    modules: Modules,
    /// The files whose imports are being read, outermost first.
    path: Vec<FileId>,
    errors: Vec<Diagnostic>,
}

impl Reader<'_, '_> {
    fn read(&mut self, file: FileId) {
        let parsed = crystal_syntax::parse_file(file, self.sources.text(file));
        let items = parsed.map_or_else(|errors| (self.errors.extend(errors), Vec::new()).1, |parsed| parsed.items);
        let mut imports = Vec::new();
        self.path.push(file);
        for item in &items {
            match item {
                Item::ImportFile(path) => imports.extend(self.import(file, Import::File(&path.text), path)),
                Item::ImportModule(name) => imports.extend(self.import(file, Import::Module(&name.text), name)),
                Item::Input(name, ty) => {
                    let ty = self.declared(ty);
                    self.errors.extend(limits::check_type(&ty, 0, name.span).err().map(|error| *error));
                    self.modules.inputs.push(Input { name: name.text.to_string(), ty, span: name.span });
                }
                Item::Definition(_) => {}
            }
        }
        self.path.pop();
        self.modules.files.insert(file, Module { items, imports });
    }

    fn import(&mut self, importer: FileId, import: Import<'_>, name: &ast::Name) -> Option<FileId> {
        let error = match (self.loader)(self.sources, importer, import) {
            Err(why) => Diagnostic::new(format!("cannot import `{}`", name.text)).at(name.span, "").note(why),
            Ok(file) if self.path.contains(&file) => {
                let cycle = self.path.iter().skip_while(|&&other| other != file).chain([&file]);
                let cycle: Vec<_> = cycle.map(|&file| self.sources.name(file)).collect();
                Diagnostic::new("imports may not form a cycle")
                    .at(name.span, "this leads back here")
                    .note(cycle.join(" imports "))
                    .help("move what these files share to one that imports none of them")
            }
            Ok(file) => {
                if !self.modules.files.contains_key(&file) {
                    with_stack(|| self.read(file));
                }
                return Some(file);
            }
        };
        self.errors.push(error);
        None
    }

    fn declared(&mut self, ty: &ast::Type) -> Type {
        match ty {
            ast::Type::Set(element) => Type::set(self.declared(element)),
            ast::Type::Tuple(parts) => match &parts[..] {
                [element] => Type::tuple(self.declared(element)),
                _ => Type::record(parts.iter().map(|part| self.declared(part))),
            },
            ast::Type::Named(name) => match &*name.text {
                "bool" => Type::Bool,
                "int" => Type::Int,
                "float" => Type::Float,
                "char" => Type::Char,
                "text" => Type::tuple(Type::Char),
                unknown => {
                    let error = Diagnostic::new(format!("there is no type `{unknown}`"))
                        .at(name.span, "")
                        .note("the types are `int`, `float`, `bool`, `char`, `text`, tuples `[int]` and sets `{int}`");
                    let close = closest(unknown, ["bool", "int", "float", "char", "text"]);
                    self.errors.push(Diagnostic { help: close.map(|name| format!("did you mean `{name}`?")), ..error });
                    Type::Never
                }
            },
        }
    }
}
