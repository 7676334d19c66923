//! The text form of core, which is for reading only.
//!
//! A variable prints as its name and number, and a definition as its name, `@` and its number.

use std::fmt::{self, Display, Formatter, Write};

use crate::*;

/// Deeper nesting is not indented further, which keeps the text linear in the size of the program.
const DEEPEST_INDENT: usize = 24;

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { program: self, out: f, depth: 0 };
        for &input in &self.inputs {
            writeln!(printer.out, "input {}", Typed(self, input))?;
        }
        (0..self.defs.len() as u32).try_for_each(|id| printer.def(DefId(id)))?;
        for Output { name, value } in &self.outputs {
            write!(printer.out, "output {name} : {} =", value.ty)?;
            printer.indented(value)?;
            printer.out.write_char('\n')?;
        }
        Ok(())
    }
}

impl Display for Scalar {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Scalar::Bool(value) => write!(f, "{value}"),
            Scalar::Int(value) => write!(f, "{value}"),
            Scalar::Float(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Scalar::Char(value) => write!(f, "{value:?}"),
        }
    }
}

struct Named<'a>(&'a Program, Var);

struct Typed<'a>(&'a Program, Var);

impl Display for Named<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = self.0[self.1].name.as_deref().filter(|name| !name.starts_with('['));
        write!(f, "{}.{}", name.unwrap_or("_"), self.1.0)
    }
}

impl Display for Typed<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} : {}", Named(self.0, self.1), self.0[self.1].ty)
    }
}

struct Printer<'a, 'f> {
    program: &'a Program,
    out: &'a mut Formatter<'f>,
    depth: usize,
}

impl Printer<'_, '_> {
    fn def(&mut self, id: DefId) -> fmt::Result {
        let (program, def) = (self.program, &self.program[id]);
        let (recursive, kind) = match &def.kind {
            DefKind::Function { recursive } => (*recursive, "function"),
            DefKind::Constant => (false, "constant"),
            DefKind::Equation(equation) => (program[equation.system].recursive, "equation"),
        };
        write!(self.out, "{}{kind} {}@{}", if recursive { "recursive " } else { "" }, def.name, id.0)?;
        if !matches!(def.kind, DefKind::Constant) {
            self.list("(", &def.params, ")", |this, &param| write!(this.out, "{}", Typed(program, param)))?;
        }
        write!(self.out, " : {}", def.body.ty)?;
        if let Some(anchor) = def.anchor {
            write!(self.out, " within {}", Named(program, anchor))?;
        }
        if let DefKind::Equation(equation) = &def.kind {
            write!(self.out, " of system {}", equation.system.0)?;
            let start = match &equation.start {
                Start::None => None,
                Start::Default(value) => Some(("default", value)),
                Start::From(value) => Some(("from", value)),
            };
            for (keyword, value) in equation.domain.iter().map(|domain| ("over", domain)).chain(start) {
                write!(self.out, "\n  {keyword} ")?;
                self.expr(value)?;
            }
        }
        self.out.write_str(" =")?;
        self.indented(&def.body)?;
        self.out.write_char('\n')
    }

    fn line(&mut self) -> fmt::Result {
        write!(self.out, "\n{:1$}", "", 2 * self.depth.min(DEEPEST_INDENT))
    }

    fn indented(&mut self, expr: &Expr) -> fmt::Result {
        self.depth += 1;
        self.line()?;
        self.block(expr)?;
        self.depth -= 1;
        Ok(())
    }

    /// An expression that starts a line, where each `let` and each branch gets a line of its own.
    fn block(&mut self, expr: &Expr) -> fmt::Result {
        let rest = match &expr.kind {
            ExprKind::Let(var, value, body) => {
                self.binding("let ", *var, " = ", value)?;
                body
            }
            ExprKind::If(condition, then, otherwise) if connective(expr).is_none() => {
                self.out.write_str("if ")?;
                self.expr(condition)?;
                self.indented(then)?;
                self.line()?;
                self.out.write_str("else")?;
                if matches!(otherwise.kind, ExprKind::If(..)) && connective(otherwise).is_none() {
                    self.out.write_char(' ')?;
                    return self.block(otherwise);
                }
                return self.indented(otherwise);
            }
            _ => return self.expr(expr),
        };
        self.line()?;
        self.block(rest)
    }

    fn expr(&mut self, expr: &Expr) -> fmt::Result {
        let program = self.program;
        if let Some((a, operator, b)) = connective(expr).or_else(|| infix(expr)) {
            return self.joined("(", [a, b], &format!(" {operator} "), ")", Self::expr);
        }
        match &expr.kind {
            ExprKind::Scalar(scalar) => write!(self.out, "{scalar}"),
            ExprKind::Var(var) => write!(self.out, "{}", Named(program, *var)),
            ExprKind::Prim(Prim::Elementary(function), operands) => self.applied(function, operands),
            ExprKind::Prim(prim, operands) => self.applied(prim, operands),
            ExprKind::Builtin(Builtin::Index, operands) => {
                self.expr(&operands[0])?;
                self.list("[", &operands[1..], "]", Self::expr)
            }
            ExprKind::Builtin(builtin, operands) => self.applied(builtin, operands),
            ExprKind::If(..) | ExprKind::Let(..) => {
                self.out.write_char('(')?;
                self.indented(expr)?;
                self.out.write_char(')')
            }
            ExprKind::Call(def, arguments) => {
                write!(self.out, "{}@{}", program[*def].name, def.0)?;
                if arguments.is_empty() { Ok(()) } else { self.list("(", arguments, ")", Self::expr) }
            }
            ExprKind::Undefined(cause, shown) => {
                write!(self.out, "undefined {cause:?}")?;
                if shown.is_empty() { Ok(()) } else { self.list("(", shown, ")", Self::expr) }
            }
            ExprKind::Record(fields) => self.list("record(", fields, ")", Self::expr),
            ExprKind::Field(record, position) => {
                self.expr(record)?;
                write!(self.out, "#{position}")
            }
            ExprKind::Tuple(elements) => self.list("[", elements, "]", Self::expr),
            ExprKind::Comprehension(generators, element) => {
                self.list("[", [&**element], " | ", Self::expr)?;
                self.list("", generators, "]", Self::generator)
            }
            ExprKind::Reduce(fold, operand, empty) => self.folded("reduce", fold, [&**operand, empty]),
            ExprKind::Scan(fold, operand) => self.folded("scan", fold, [&**operand]),
            ExprKind::Beta(beta) => match (&beta.form, [&beta.keys, &beta.values]) {
                (BetaForm::Sparse, operands) => self.folded("beta", &beta.fold, operands),
                (BetaForm::Census, operands) => self.folded("census", &beta.fold, operands),
                (BetaForm::Dense { count, empty }, [k, v]) => self.folded("beta", &beta.fold, [k, v, count, empty]),
            },
            ExprKind::Search { generators, found, otherwise } => {
                self.list("search(", generators, " -> ", Self::generator)?;
                self.joined("", [&**found, otherwise], ", else -> ", ")", Self::expr)
            }
        }
    }

    fn generator(&mut self, generator: &Generator) -> fmt::Result {
        match generator {
            Generator::Range { index, low, high, down } => {
                let sign = |end: &End| if end.strict { "<" } else { "<=" };
                self.expr(&low.value)?;
                write!(self.out, " {} {}", sign(low), Named(self.program, *index))?;
                if let Some(high) = high {
                    write!(self.out, " {} ", sign(high))?;
                    self.expr(&high.value)?;
                }
                self.out.write_str(if *down { " downwards" } else { "" })
            }
            Generator::Each(var, source) => self.binding("", *var, " in ", source),
            Generator::Let(var, value) => self.binding("", *var, " = ", value),
            Generator::Filter(condition) => self.list("if ", [condition], "", Self::expr),
        }
    }

    fn binding(&mut self, before: &str, var: Var, between: &str, value: &Expr) -> fmt::Result {
        write!(self.out, "{before}{}{between}", Typed(self.program, var))?;
        self.expr(value)
    }

    fn folded<'e>(&mut self, name: &str, fold: &'e Fold, operands: impl IntoIterator<Item = &'e Expr>) -> fmt::Result {
        let (left, right) = (Named(self.program, fold.left), Named(self.program, fold.right));
        let open = format!("{name}({} fn({left}, {right}): ", in_words(fold.kind));
        self.list(&open, std::iter::once(&fold.body).chain(operands), ")", Self::expr)
    }

    fn applied(&mut self, operation: impl fmt::Debug, operands: &[Expr]) -> fmt::Result {
        self.list(&format!("{}(", in_words(operation)), operands, ")", Self::expr)
    }

    fn list<'i, T: 'i>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = &'i T>,
        close: &str,
        print: impl Fn(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        self.joined(open, items, ", ", close, print)
    }

    fn joined<'i, T: 'i>(
        &mut self,
        open: &str,
        items: impl IntoIterator<Item = &'i T>,
        separator: &str,
        close: &str,
        print: impl Fn(&mut Self, &T) -> fmt::Result,
    ) -> fmt::Result {
        self.out.write_str(open)?;
        for (position, item) in items.into_iter().enumerate() {
            self.out.write_str(if position > 0 { separator } else { "" })?;
            print(self, item)?;
        }
        self.out.write_str(close)
    }
}

/// The name of a variant without its fields, as text forms spell it: `to_float` for `ToFloat`.
pub fn in_words(variant: impl fmt::Debug) -> String {
    let mut words = String::new();
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        words.extend((letter.is_ascii_uppercase() && !words.is_empty()).then_some('_'));
        words.push(letter.to_ascii_lowercase());
    }
    words
}

/// A conditional that is an `and` or an `or`.
fn connective(expr: &Expr) -> Option<(&Expr, &'static str, &Expr)> {
    let ExprKind::If(condition, then, otherwise) = &expr.kind else { return None };
    match (&then.kind, &otherwise.kind) {
        (_, ExprKind::Scalar(Scalar::Bool(false))) => Some((condition, "and", then)),
        (ExprKind::Scalar(Scalar::Bool(true)), _) => Some((condition, "or", otherwise)),
        _ => None,
    }
}

fn infix(expr: &Expr) -> Option<(&Expr, &'static str, &Expr)> {
    let (operator, operands) = match &expr.kind {
        ExprKind::Prim(Prim::Compare(comparison), operands)
        | ExprKind::Builtin(Builtin::Compare(comparison), operands) => (sign(*comparison), operands),
        ExprKind::Prim(Prim::Add, operands) => ("+", operands),
        ExprKind::Prim(Prim::Subtract, operands) => ("-", operands),
        ExprKind::Prim(Prim::Multiply, operands) => ("*", operands),
        ExprKind::Prim(Prim::Divide, operands) => ("/", operands),
        ExprKind::Prim(Prim::Div, operands) => ("div", operands),
        ExprKind::Prim(Prim::Mod, operands) => ("mod", operands),
        ExprKind::Prim(Prim::Power, operands) => ("^", operands),
        _ => return None,
    };
    Some((&operands[0], operator, &operands[1]))
}

fn sign(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::NotEqual => "!=",
        Comparison::Less => "<",
        Comparison::LessEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterEqual => ">=",
    }
}
