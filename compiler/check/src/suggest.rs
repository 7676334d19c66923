//! What an unknown name may have been meant as.

/// The candidate that is fewest slips of the keyboard away, if any is near.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST: usize = 64;
    let (name, slips) = (name.to_lowercase(), name.chars().count() / 3);
    let plausible = |candidate: &&str| name.len() <= LONGEST && candidate.len().abs_diff(name.len()) <= 2 * slips;
    let distances = candidates.into_iter().filter(plausible).map(|candidate| {
        let (lower, unasked) = (candidate.to_lowercase(), candidate.trim_end_matches('?'));
        (if unasked == name { 0 } else { strsim::osa_distance(&name, &lower) }, candidate)
    });
    distances.min().filter(|&(distance, _)| distance <= slips).map(|(_, candidate)| candidate)
}

/// How Crystal says what this name says in other languages.
pub fn translation(name: &str) -> Option<&'static str> {
    Some(match name {
        "len" | "length" | "size" => "the size of `T` is `||T||`",
        "sum" => "the sum of `T` is `\\+ T`",
        "prod" | "product" => "the product of `T` is `\\* T`",
        "cumsum" => "the running sums of `T` are `\\\\+ T`",
        "all" => "write `forall x in T : p`, or `\\and T`",
        "any" => "write `exists x in T : p`, or `\\or T`",
        "range" => "write `[i | 0 <= i < n]`",
        "map" => "write `[f(x) | x in T]`",
        "filter" => "write `[x | x in T : p]`",
        "pow" => "write `x ^ y`",
        "sort" => "write `sorted(T)`",
        "append" | "concat" => "write `T :: [x]`",
        "True" | "TRUE" => "write `true`",
        "False" | "FALSE" => "write `false`",
        "nan" | "NaN" => "NaN has no name, but `inf - inf` gives it",
        "infinity" | "Infinity" => "write `inf`",
        "otherwise" => "the last guard of a conditional is `else`",
        "print" => "write `output name = …`",
        "_" => "`_` ignores a part of a pattern, and has no value",
        _ => return None,
    })
}
