//! Scalars, and the operations on them that core and the macro-parallel IR share.

use crystal_value::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool(bool),
    Int(i64),
    /// The bits, so that scalars can be keys.
    Float(u64),
    Char(char),
}

impl Scalar {
    pub fn float(value: f64) -> Scalar {
        Scalar::Float(value.to_bits())
    }

    pub fn ty(self) -> Type {
        match self {
            Scalar::Bool(_) => Type::Bool,
            Scalar::Int(_) => Type::Int,
            Scalar::Float(_) => Type::Float,
            Scalar::Char(_) => Type::Char,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

/// The operands of each have one type, which selects the int or the float form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prim {
    Add,
    Subtract,
    Multiply,
    Negate,
    Abs,
    /// `/`, of floats.
    Divide,
    /// `div`, of ints.
    Div,
    Mod,
    Power,
    /// `a * b mod m` of ints, exact.
    MultiplyMod,
    /// `a ^ e mod m` of ints, exact.
    PowerMod,
    /// Of two scalars of any type.
    Min,
    Max,
    Compare(Comparison),
    Not,
    /// Of two bools, both evaluated, or bit by bit of two ints.
    And,
    Or,
    Xor,
    Popcount,
    /// The base 2 logarithm of an int power of two.
    Log,
    Elementary(Elementary),
    /// Float to int.
    Floor,
    Ceil,
    Round,
    /// Of a bool or char.
    ToInt,
    /// Of an int.
    ToFloat,
    Chr,
    /// Of one or more ints.
    Random,
}

/// Functions of one float, and `Atan2` of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elementary {
    Sqrt,
    Exp,
    Ln,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Erf,
}

impl Prim {
    pub fn result_type(self, operand: &Type) -> Type {
        match self {
            Prim::Compare(_) => Type::Bool,
            Prim::Floor | Prim::Ceil | Prim::Round | Prim::ToInt => Type::Int,
            Prim::ToFloat | Prim::Random => Type::Float,
            Prim::Chr => Type::Char,
            _ => operand.clone(),
        }
    }

    /// The scalar that leaves any other as it is, for an operator that merges use.
    pub fn identity(self, leaf: &Type) -> Scalar {
        match (leaf, self) {
            (Type::Bool, _) => Scalar::Bool(matches!(self, Prim::And | Prim::Min)),
            (Type::Float, Prim::Add) => Scalar::float(-0.0),
            (Type::Float, Prim::Min) => Scalar::float(f64::INFINITY),
            (Type::Float, Prim::Max) => Scalar::float(f64::NEG_INFINITY),
            (Type::Float, _) => Scalar::float(1.0),
            (Type::Char, _) => Scalar::Char(if self == Prim::Min { char::MAX } else { '\0' }),
            (_, Prim::Min) => Scalar::Int(i64::MAX),
            (_, Prim::Max) => Scalar::Int(i64::MIN),
            (_, Prim::Multiply) => Scalar::Int(1),
            (_, Prim::And) => Scalar::Int(-1),
            _ => Scalar::Int(0),
        }
    }

    /// Whether it is undefined for some operands of this type.
    pub fn can_fail(self, operand: &Type) -> bool {
        use Prim::*;
        match self {
            Add | Subtract | Multiply | Negate | Abs | Mod | Power => *operand == Type::Int,
            Div | MultiplyMod | PowerMod | Log | Floor | Ceil | Round | Chr => true,
            _ => false,
        }
    }
}
