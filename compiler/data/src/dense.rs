//! A value seen as a rectangular array of scalars.

use crystal_value::{Type, Value, View};

use crate::build::{Misfit, join};
use crate::{Error, Result};

pub struct Dense<'a> {
    value: View<'a>,
    pub shape: Vec<usize>,
    /// The type that all its scalars widen to.
    pub scalar: Type,
}

impl<'a> Dense<'a> {
    pub fn new(value: &'a Value) -> Result<Dense<'a>> {
        let unfit = |error: Error| error.help("`.json` can hold any value");
        let no_array = || unfit(Error::new(format!("a value of type {} is not an array", value.ty())));
        let (rank, scalar) = rank_and_scalar(value.ty()).ok_or_else(no_array)?;
        let firsts = std::iter::successors(Some(value.view()), |view| view.parts().next());
        let mut shape: Vec<usize> = firsts.map_while(View::size).collect();
        shape.resize(rank, 0);
        let dense =
            Dense { value: value.view(), shape, scalar: if scalar == Type::Never { Type::Float } else { scalar } };
        check_lengths(dense.value, &dense.shape).map_err(|misfit| unfit(misfit.into()))?;
        Ok(dense)
    }

    /// Visits the innermost tuples in row-major order, or the value itself if it is a scalar.
    pub fn for_each_row(&self, visit: &mut impl FnMut(View<'a>) -> Result<()>) -> Result<()> {
        fn descend<'a>(value: View<'a>, rank: usize, visit: &mut impl FnMut(View<'a>) -> Result<()>) -> Result<()> {
            if rank <= 1 { visit(value) } else { value.parts().try_for_each(|part| descend(part, rank - 1, visit)) }
        }
        descend(self.value, self.shape.len(), visit)
    }
}

/// How deep the scalars of a type lie and what they widen to, if they all lie equally deep.
pub fn rank_and_scalar(ty: &Type) -> Option<(usize, Type)> {
    let (rank, scalar) = match ty {
        Type::Tuple(element) | Type::Set(element) => rank_and_scalar(element)?,
        Type::Record(fields) => {
            let widen = |a: Option<(usize, Type)>, b: Option<(usize, Type)>| {
                let ((rank, a), (other_rank, b)) = (a?, b?);
                Some((rank, join(&a, &b).filter(|_| rank == other_rank)?))
            };
            fields.iter().map(rank_and_scalar).reduce(widen).unwrap_or(Some((0, Type::Never)))?
        }
        scalar => return Some((0, scalar.clone())),
    };
    Some((rank + 1, scalar))
}

fn check_lengths(value: View<'_>, shape: &[usize]) -> std::result::Result<(), Misfit> {
    let (Some(len), [first, inner @ ..]) = (value.size(), shape) else { return Ok(()) };
    if len != *first {
        return Err(Error::new(format!(
            "its length is {len} and the first one's {first}, but an array is rectangular"
        ))
        .into());
    }
    if !inner.is_empty() {
        for (i, part) in value.parts().enumerate() {
            check_lengths(part, inner).map_err(|misfit| misfit.within(i))?;
        }
    }
    Ok(())
}
