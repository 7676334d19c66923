//! The names that every program can use.

use crystal_core::Elementary::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    Pi,
    Inf,
    Min,
    Max,
    Abs,
    Xor,
    Elementary(Elementary),
    Log,
    Floor,
    Ceil,
    Round,
    Float,
    Int,
    Ord,
    Chr,
    BitAnd,
    BitOr,
    BitXor,
    Popcount,
    Set,
    Sorted,
    Update,
    Table,
    Beta,
    Census,
    Random,
    Fail,
}

/// Each with how it is called, for error messages.
const ALL: &[(&str, Builtin, &str)] = &[
    ("pi", Builtin::Pi, ""),
    ("inf", Builtin::Inf, ""),
    ("min", Builtin::Min, "`min(a, b, …)`, or `\\min T` for the least element of a tuple or set"),
    ("max", Builtin::Max, "`max(a, b, …)`, or `\\max T` for the greatest element of a tuple or set"),
    ("abs", Builtin::Abs, "`abs(x)`"),
    ("xor", Builtin::Xor, "`xor(p, q)`"),
    ("sqrt", Builtin::Elementary(Sqrt), "`sqrt(x)`"),
    ("exp", Builtin::Elementary(Exp), "`exp(x)`"),
    ("ln", Builtin::Elementary(Ln), "`ln(x)`"),
    ("log2", Builtin::Elementary(Log2), "`log2(x)`"),
    ("log10", Builtin::Elementary(Log10), "`log10(x)`"),
    ("sin", Builtin::Elementary(Sin), "`sin(x)`"),
    ("cos", Builtin::Elementary(Cos), "`cos(x)`"),
    ("tan", Builtin::Elementary(Tan), "`tan(x)`"),
    ("asin", Builtin::Elementary(Asin), "`asin(x)`"),
    ("acos", Builtin::Elementary(Acos), "`acos(x)`"),
    ("atan", Builtin::Elementary(Atan), "`atan(x)`"),
    ("atan2", Builtin::Elementary(Atan2), "`atan2(y, x)`"),
    ("sinh", Builtin::Elementary(Sinh), "`sinh(x)`"),
    ("cosh", Builtin::Elementary(Cosh), "`cosh(x)`"),
    ("tanh", Builtin::Elementary(Tanh), "`tanh(x)`"),
    ("erf", Builtin::Elementary(Erf), "`erf(x)`"),
    ("log", Builtin::Log, "`log(n)` for base 2, or `ln(x) / ln(base)`"),
    ("floor", Builtin::Floor, "`floor(x)`"),
    ("ceil", Builtin::Ceil, "`ceil(x)`"),
    ("round", Builtin::Round, "`round(x)`, or `round(x * 100) / 100` for two decimals"),
    ("float", Builtin::Float, "`float(n)`"),
    ("int", Builtin::Int, "`int(p)`"),
    ("ord", Builtin::Ord, "`ord(c)`"),
    ("chr", Builtin::Chr, "`chr(n)`"),
    ("bitand", Builtin::BitAnd, "`bitand(a, b)`"),
    ("bitor", Builtin::BitOr, "`bitor(a, b)`"),
    ("bitxor", Builtin::BitXor, "`bitxor(a, b)`"),
    ("popcount", Builtin::Popcount, "`popcount(n)`"),
    ("set", Builtin::Set, "`set(T)`"),
    ("sorted", Builtin::Sorted, "`sorted(T)`"),
    ("update", Builtin::Update, "`update(T, i, v)`"),
    ("table", Builtin::Table, "`table(F)`, where `F` is an equation with an `over`"),
    ("beta", Builtin::Beta, "`beta(op, keys, values)` or `beta(op, keys, values, n, empty)`"),
    ("census", Builtin::Census, "`census(op, keys, values)`"),
    ("random", Builtin::Random, "`random(a, b, …)`, which is a pure function of its ints"),
    ("fail", Builtin::Fail, "`fail(\"why\")`"),
];

impl Builtin {
    pub fn named(name: &str) -> Option<Builtin> {
        ALL.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        ALL.iter().map(|entry| entry.0)
    }

    pub fn name(self) -> &'static str {
        self.entry().0
    }

    pub fn usage(self) -> &'static str {
        self.entry().2
    }

    pub fn takes(self, arguments: usize) -> bool {
        match self {
            Builtin::Min | Builtin::Max => arguments >= 2,
            Builtin::Random => arguments >= 1,
            Builtin::Beta => matches!(arguments, 3 | 5),
            Builtin::Update | Builtin::Census => arguments == 3,
            Builtin::Xor | Builtin::BitAnd | Builtin::BitOr | Builtin::BitXor | Builtin::Elementary(Atan2) => {
                arguments == 2
            }
            _ => arguments == 1,
        }
    }

    /// Its value, if it is no function.
    pub fn constant(self) -> Option<f64> {
        match self {
            Builtin::Pi => Some(std::f64::consts::PI),
            Builtin::Inf => Some(f64::INFINITY),
            _ => None,
        }
    }

    fn entry(self) -> &'static (&'static str, Builtin, &'static str) {
        ALL.iter().find(|entry| entry.1 == self).expect("every built-in is listed")
    }
}
