//! Elementary functions that give the same bits on scalars and on vectors.
//!
//! Each is written once, without branches, for any [`Real`]. With `f64` that is the function itself. With the
//! vectoriser's type, running it writes the instructions of a kernel. All are within 2 ulp.

mod formulas;
mod real;

pub use real::Real;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Exp,
    Ln,
    Sin,
    Cos,
    Tanh,
    Erf,
}

impl Function {
    /// The value, and for some functions a mask. Where that is false, only [`Function::scalar`] has the value.
    #[inline(always)]
    pub fn formula<R: Real>(self, x: R) -> (R, Option<R>) {
        let within = |x: R, low, high| Some(x.constant(low).less(x).and(x.less(x.constant(high))));
        match self {
            Function::Exp => (formulas::exp(x), None),
            Function::Ln => (formulas::ln(x), within(x, f64::MIN_POSITIVE, f64::INFINITY)),
            Function::Sin => (formulas::sin(x), within(x, -formulas::WIDEST_ANGLE, formulas::WIDEST_ANGLE)),
            Function::Cos => (formulas::cos(x), within(x, -formulas::WIDEST_ANGLE, formulas::WIDEST_ANGLE)),
            Function::Tanh => (formulas::tanh(x), None),
            Function::Erf => (formulas::erf(x), None),
        }
    }

    pub fn scalar(self) -> extern "C" fn(f64) -> f64 {
        macro_rules! scalars {
            ($($function:ident or $library:ident),*) => {
                match self {$(
                    Function::$function => {
                        extern "C" fn scalar(x: f64) -> f64 {
                            let (value, holds) = Function::$function.formula(x);
                            if holds.is_none_or(|holds| holds.to_bits() != 0) { value } else { libm::$library(x) }
                        }
                        scalar
                    }
                )*}
            };
        }
        scalars!(Exp or exp, Ln or log, Sin or sin, Cos or cos, Tanh or tanh, Erf or erf)
    }
}

#[cfg(test)]
mod tests {
    use super::Function::{self, *};

    fn library(function: Function) -> fn(f64) -> f64 {
        match function {
            Exp => libm::exp,
            Ln => libm::log,
            Sin => libm::sin,
            Cos => libm::cos,
            Tanh => libm::tanh,
            Erf => libm::erf,
        }
    }

    fn assert_close(function: Function, x: f64, ulps: u64) {
        let (ours, theirs) = (function.scalar()(x), library(function)(x));
        let close = ours.to_bits().abs_diff(theirs.to_bits()) <= ulps || ours.is_nan() && theirs.is_nan();
        assert!(close, "{function:?}({x:e}) is {ours:e}, not {theirs:e}");
    }

    #[test]
    fn they_agree_with_libm_at_every_scale() {
        let spread = (0..20_000).map(|step| (f64::from(step) * 0.0025 - 30.0).exp());
        let turns = (1..2000).map(|count| f64::from(count * count) * std::f64::consts::FRAC_PI_2);
        for x in spread.chain(turns).chain((7000..7500).map(|tenths| f64::from(tenths) / 10.0)) {
            for function in [Exp, Ln, Sin, Cos, Tanh, Erf] {
                // The library's own `tanh` is up to 2 ulp off.
                [x, -x].into_iter().for_each(|x| assert_close(function, x, if function == Tanh { 3 } else { 2 }));
            }
        }
    }

    #[test]
    fn special_values_are_exact() {
        for x in [0.0, 5e-324, 1e300, f64::MAX, f64::INFINITY, f64::NAN] {
            for function in [Exp, Sin, Cos, Tanh, Erf] {
                [x, -x].into_iter().for_each(|x| assert_close(function, x, 0));
            }
        }
        [1.0, 2.0, 0.0, -1.0, 5e-324, f64::INFINITY].into_iter().for_each(|x| assert_close(Ln, x, 0));
        assert_eq!((Exp.scalar()(1.0), Ln.scalar()(std::f64::consts::E)), (std::f64::consts::E, 1.0));
    }
}
