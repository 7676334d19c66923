//! The wording of faults.

use crystal_source::{Diagnostic, Sources, Span};
use crystal_value::{Value, View};

use super::{Cause, CycleProblem, Fault, INNERMOST_STEPS, Limit, Member, Place, Trace};
use crate::Prim;

impl Fault {
    pub fn diagnostic(&self, sources: &Sources) -> Diagnostic {
        let (diagnostic, trace) = match self {
            Fault::Undefined { cause, span, values, trace } => {
                // The mistake lies in the read, and not in the domain that refuses it.
                let span = trace.innermost().filter(|_| matches!(cause, Cause::OutsideDomain { .. })).unwrap_or(*span);
                (undefined(cause, span, values, sources), trace)
            }
            Fault::Cycle { problem, members, size, trace } => (cycle(*problem, members, *size), trace),
            Fault::Limit { limit, trace } => (exhausted(*limit, trace), trace),
            Fault::TableTooLarge { equation, span } => {
                return Diagnostic::new(format!("out of memory: the table of `{equation}` does not fit"))
                    .at(*span, "too many of its elements have to be kept")
                    .help(
                        "a table is dropped step by step if only its last steps are read; see `compile --emit mapping`",
                    );
            }
            Fault::Internal(what) => {
                return Diagnostic::new(format!("internal error: {what}"))
                    .note("this is a bug in crystalc, not in the program")
                    .help("`--engine interpret` may still run it");
            }
        };
        if trace.steps.is_empty() { diagnostic } else { diagnostic.note(trace.lines(sources).join("\n")) }
    }
}

impl Trace {
    fn innermost(&self) -> Option<Span> {
        self.steps.first().map(|(Place::Call { span, .. } | Place::Indices { span, .. }, _)| *span)
    }

    fn lines(&self, sources: &Sources) -> Vec<String> {
        let line = |(place, values): &(Place, Vec<Value>)| match place {
            Place::Call { name, span } => format!("in {}, needed at {}", element(name, values), locate(*span, sources)),
            Place::Indices { names, span } => {
                let bindings = names.iter().zip(values).map(|(name, value)| format!("{name} = {}", brief(value)));
                format!("with {} at {}", list(bindings), locate(*span, sources))
            }
        };
        let mut lines: Vec<String> = self.steps.iter().map(line).collect();
        if self.omitted > 0 {
            lines.insert(INNERMOST_STEPS, format!("… {} more …", self.omitted));
        }
        lines
    }
}

const INT_RANGE: &str = "ints have 64 bits; for an approximate value, convert an operand with `float`";

fn undefined(cause: &Cause, span: Span, values: &[Value], sources: &Sources) -> Diagnostic {
    let value = |i: usize| shown(values, i);
    let (problem, help) = match cause {
        Cause::Prim(prim) => arithmetic(*prim, values),
        Cause::SumOverflow => ("the total overflows an int".into(), Some(INT_RANGE)),
        Cause::IndexOutside => (
            format!("index {} is outside a tuple of length {}", value(0), value(1)),
            Some("the indices of a tuple T run from 0 to ||T|| - 1"),
        ),
        Cause::OutsideDomain { equation } => (
            format!("{} is outside the domain of `{equation}`", element(equation, values)),
            Some("guard this read, or widen the equation's `over`"),
        ),
        Cause::NoGuard => ("no guard holds".into(), Some("add a last branch, `else -> …`")),
        Cause::EmptyReduction(operator) => (
            format!("`{operator}` of nothing has no value"),
            Some("guard the empty case, or join a first element on: `\\op ([x] :: T)`"),
        ),
        Cause::NothingFound(binder) => {
            (format!("`{binder}` found nothing"), Some("test with `exists` that there is something to find"))
        }
        Cause::LengthsDiffer => (format!("the lengths {} and {} do not match", value(0), value(1)), None),
        Cause::PatternLength => {
            (format!("a pattern of {} parts cannot match a tuple of length {}", value(0), value(1)), None)
        }
        Cause::KeyOutside => (
            format!("key {} is outside the {} groups", value(0), value(1)),
            Some("the keys of n groups run from 0 to n - 1; `beta(op, keys, values)` takes any keys"),
        ),
        Cause::NegativeCount => (format!("there cannot be {} groups", value(0)), None),
        Cause::EndOfChain => (format!("a chain cannot end at {}, which does not fit in an int", value(0)), None),
        Cause::Fail => {
            let message = values.first().and_then(|message| message.view().text());
            (message.unwrap_or_else(|| "the program failed".into()), None)
        }
    };
    let label = match sources.snippet(span) {
        text if text.chars().count() <= 60 && !text.contains(['\n', '\r']) => format!("`{text}` is undefined"),
        _ => "this is undefined".into(),
    };
    Diagnostic { help: help.map(String::from), ..Diagnostic::new(problem).at(span, label) }
}

fn arithmetic(prim: Prim, operands: &[Value]) -> (String, Option<&'static str>) {
    let [a, b, c] = [0, 1, 2].map(|i| shown(operands, i));
    let int = |i: usize| match operands.get(i).map(Value::view) {
        Some(View::Int(value)) => Some(value),
        _ => None,
    };
    let overflow = |operation: String| (format!("{operation} overflows an int"), Some(INT_RANGE));
    let by_zero = |operation: String| (format!("{operation} is a division by zero"), None);
    let too_large = |function: &str| (format!("{function}({a}) does not fit in an int"), None);
    match prim {
        Prim::Power | Prim::PowerMod if int(1).is_some_and(i64::is_negative) => (
            format!("{a} ^ {b} raises an int to a negative power"),
            Some("for a fraction, make the base a float: `float(x) ^ n`"),
        ),
        Prim::Div if int(1) == Some(0) => by_zero(format!("{a} div 0")),
        Prim::Mod => by_zero(format!("{a} mod {b}")),
        Prim::MultiplyMod => by_zero(format!("{a} * {b} mod {c}")),
        Prim::PowerMod => by_zero(format!("{a} ^ {b} mod {c}")),
        Prim::Add => overflow(format!("{a} + {b}")),
        Prim::Subtract => overflow(format!("{a} - {b}")),
        Prim::Multiply => overflow(format!("{a} * {b}")),
        Prim::Div => overflow(format!("{a} div {b}")),
        Prim::Power => overflow(format!("{a} ^ {b}")),
        Prim::Negate => overflow(format!("-({a})")),
        Prim::Abs => overflow(format!("abs({a})")),
        Prim::Log => (
            format!("`log` takes a power of two, and {a} is none"),
            Some("`ln` is the natural logarithm, and `log2` the base 2 logarithm of any number"),
        ),
        Prim::Floor => too_large("floor"),
        Prim::Ceil => too_large("ceil"),
        Prim::Round => too_large("round"),
        Prim::Chr => (format!("no char has the code {a}"), Some("codes run from 0 to 0x10FFFF, less 0xD800 to 0xDFFF")),
        _ => (format!("the operation has no value for {}", list(operands.iter().map(brief))), None),
    }
}

fn cycle(problem: CycleProblem, members: &[Member], size: usize) -> Diagnostic {
    let (message, help) = match problem {
        CycleProblem::NoStart => (
            "a cycle has no start value".into(),
            "if the cycle is meant, give one of its equations a start value with `from`",
        ),
        CycleProblem::Repeats => (
            "a cycle repeats its values without settling".into(),
            "each round recomputes every member from the round before, until none changes",
        ),
        CycleProblem::TooManyRounds(limit) => (
            format!("a cycle has not settled after {limit} rounds"),
            "if it settles in the end, raise the limit with `--max-rounds`",
        ),
    };
    let mut diagnostic = Diagnostic::new(message).help(help);
    let members = &members[..members.len().min(Member::SHOWN)];
    for (i, member) in members.iter().enumerate() {
        let label = format!("`{}` is in the cycle", member.equation);
        if i == 0 {
            diagnostic = diagnostic.at(member.span, label);
        } else if members[..i].iter().all(|earlier| earlier.span != member.span) {
            diagnostic = diagnostic.label(member.span, label);
        }
    }
    let elements = members.iter().map(|member| element(&member.equation, &member.arguments));
    let rest = (size > members.len()).then(|| format!("and {} more", size - members.len()));
    diagnostic.note(format!("its members are {}", list(elements.chain(rest))))
}

fn exhausted(limit: Limit, trace: &Trace) -> Diagnostic {
    let diagnostic = match limit {
        Limit::Memory => Diagnostic::new("out of memory").help("check that every recursion and search ends"),
        Limit::Stack => Diagnostic::new("the recursion is too deep for the memory there is")
            .help("check that every call leads towards a base case"),
    };
    match trace.innermost() {
        Some(span) => diagnostic.at(span, "while evaluating this"),
        None => diagnostic,
    }
}

fn element(name: &str, arguments: &[Value]) -> String {
    if arguments.is_empty() { name.into() } else { format!("{name}({})", list(arguments.iter().map(brief))) }
}

fn shown(values: &[Value], i: usize) -> String {
    values.get(i).map_or_else(|| "…".into(), brief)
}

fn brief(value: &Value) -> String {
    value.view().shortened(6).to_string()
}

fn list(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

fn locate(span: Span, sources: &Sources) -> String {
    let position = sources.position(span);
    format!("{}:{}:{}", sources.name(span.file), position.line, position.column)
}
