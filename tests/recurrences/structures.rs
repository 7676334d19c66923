//! Generates recursions over tuples and sets, which try frames, lazy constants, collectives and updates in place.
//!
//! In a template, `$T` stands for an operand of type `T`, and `$T(a:I,b:S)` for one that also sees those variables. The
//! types are `I` int, `B` bool, `T` `[int]`, `R` `[[int]]`, `S` `{int}` and `P` `[int, [int]]`.

use crate::choices::Choices;
use crate::generator::Case;

const TYPES: [char; 9] = ['T', 'T', 'T', 'I', 'I', 'R', 'R', 'S', 'P'];
/// An operand that sees new variables is evaluated about this often, and none may be evaluated more than `MOST_WORK`.
const REPEATS: u64 = 12;
const MOST_WORK: u64 = 3000;

const PRELUDE: &str = "\
input A : [int],
input M : [[int]],
at(t, i, none) = << ||t|| = 0 -> none, else -> t[i mod ||t||] >>,
put(t, i, v) = << ||t|| = 0 -> t, else -> update(t, i mod ||t||, v) >>,
few(t) = << ||t|| > 20 -> t[0 <= i < 20], else -> t >>,
";

/// For each type: the simplest expressions, then the others.
#[rustfmt::skip]
const FORMS: [(char, &[&str], &[&str]); 6] = [
    ('I', &["1", "0", "5", "(-3)", "||A||"], &[
        "($I + $I)", "($I - $I)", "($I * $I mod 101)", "max($I, $I)", "||$T||", "||$S||", "||$R||", "at($T, $I, 0)",
        "at($T, $I, 0)", "$P[0]", "(\\+ $T)", "(\\max ($T :: [0]))", "(\\+ [$I(x:I) | x in $T : $B(x:I)])",
        "(\\+ [$I(t:T) | t in $R])", "(first 0 <= i < inf : i > 6 or $B(i:I))", "(argmin 0 <= i < 7 : $I(i:I))",
        "(\\bitxor ([1] :: [$I(x:I) | x in $S]))", "(\\+ [$I(x:I,t:T) | [x, t] in [$P, $P]])",
    ]),
    ('B', &["true", "false"], &[
        "($I < $I)", "($I mod 2 = 0)", "($I mod 3 = 0)", "($T < $T)", "($T = $T)", "($R <= $R)", "($S = $S)", "($P < $P)",
        "($I in $S)", "($I in $T)", "($B and $B)", "($B or $B)", "(exists x in $T : $B(x:I))", "(forall x in $S : $B(x:I))",
    ]),
    ('T', &["A", "[i * 7 mod 5 | 0 <= i < 11]", "M[0]", "[i | 0 <= i < 0]"], &[
        "($T :: $T)", "([$I] :: $T)", "($T :: [$I, $I])", "put($T, $I, $I)", "put($T, $I, $I)", "put($T, $I, $I)",
        "[$I(x:I) | x in $T]", "[$I(i:I) | 0 <= i < $I mod 19]", "[$I(i:I) | 9 >= i > 0]", "[x | x in $T : $B(x:I)]",
        "few([$I(i:I,j:I) | 0 <= i < 4, i <= j < 5])", "sorted($T)", "sorted($S)", "(\\\\+ $T)", "(\\\\max $T)",
        "few(\\:: $R)", "at($R, $I, A)", "at($R, $I, A)", "$P[1]", "(A :: $T)[1 <= i < ||A||]",
        "[\\+ [$I(x:I) | x in A : x mod 5 = g] | 0 <= g < 6]", "[\\+ [x | x in $T : x = g] | -1 <= g < 4]",
        "beta(+, [x mod 4 | x in A], [$I(x:I) | x in A], 5, $I)", "census(max, A, [$I(x:I) | x in A])",
        "([$I(i:I) | 0 <= i < 5] + [$I(i:I) | 0 <= i < 5])", "($T * 2)", "[at(t, 1, x) | x in [$I, $I], t = $T(x:I)]",
    ]),
    ('R', &["M", "[[i + j | 0 <= j < i] | 0 <= i < 5]"], &[
        "[$T(i:I) | 0 <= i < $I mod 9]", "[$T(t:T) | t in $R]", "[t | t in $R : $B(t:T)]", "($R :: [$T])", "($R :: $R)",
        "[[$I(i:I,j:I) | 0 <= j < 3] | 0 <= i < 4]", "put($R, $I, $T)", "put($R, $I, $T)", "sorted($R)",
        "sorted(set($R))", "[few(t) | t in \\\\:: $R]", "[$T(x:I) | x in $S : $B(x:I)]",
        "[few(t) | [_, t] in beta(::, [x mod 3 | x in A], [$T(x:I) | x in A])]",
    ]),
    ('S', &["{1, 2}", "set(A)"], &[
        "($S union $S)", "($S minus $S)", "($S intersect $S)", "($S union {$I})", "set($T)", "{$I(x:I) | x in $S}",
        "{x | x in $T : $B(x:I)}", "(\\union [set(t) | t in $R])",
    ]),
    ('P', &["[1, A]"], &["[$I, $T]", "[$I, $T]", "min($P, $P)", "(\\max [[$I(t:T), t] | t in [A] :: $R])"]),
];

/// Definitions of `#`, each with a call of it. `X` is the type of the result, `Y` any other, and `~` keeps the operand
/// after it small. Each `@` is one of the [`COMPOSITIONS`].
const DEFINITIONS: [(&str, &str); 13] = [
    ("# = $X", "#"),
    ("#(a) = $X(a:Y,v:X,w:T) where (v = $X(a:Y), w = $T(a:Y,v:X))", "#($Y)"),
    ("#(k, s) = << k <= 0 -> s, else -> #(k - 1, ~$X(k:I,s:X)) >>", "#($I mod 9, $X)"),
    (
        "#(k, s, u) = << k <= 0 -> $X(s:X,u:T), else -> #(k - 1, ~$X(s:X,u:T), put(u, k, $I(s:X,u:T))) >>",
        "#(6, $X, $T)",
    ),
    ("#(k, s) = << k <= 0 -> $X(s:Y), else -> ~$X(k:I,s:Y,w:X) >> where w = #(k - 1, ~$Y(k:I,s:Y))", "#($I mod 7, $Y)"),
    (
        "#(u) = << ||u|| < 2 -> $X(u:T), else -> ~$X(u:T,a:X,b:X) >>\n  \
         where (h = ||u|| div 2, a = #(u[0 <= i < h]), b = #(u[h <= i < ||u||]))",
        "#(few($T))",
    ),
    (
        "#(k) over 0 <= k < 12 = << k < 2 -> $X(k:I), else -> ~$X(k:I,a:X,b:X) >> where (a = #(k - 1), b = #(k div 2))",
        "#($I mod 12)",
    ),
    ("#(s) = e(7) where (e(k) = << k = 0 -> $X(s:Y), else -> ~$X(k:I,s:Y,a:X) >> where a = e(k - 1))", "#($Y)"),
    ("#(a, b) = ~$X(a:X,b:X)", "(\\# [$X(i:I) | 0 <= i < 4])"),
    ("#(a, b) = ~$X(a:X,b:X)", "at(\\\\# [$X(i:I) | 0 <= i < 4], $I, $X)"),
    ("#(s) = << s = {} -> $X, else -> ~$X(s:S,a:X) >> where a = #(s minus {\\min s})", "#(~$S)"),
    (
        "#(v) = $X(s:S) where (s = e(v mod 7),\n  \
         e(k) over 0 <= k < 7 = ~$S(k:I) union e((2 * k + 1) mod 7) union {(x + 1) mod 9 | x in e(k * k mod 7) : $B(x:I)})",
        "#($I)",
    ),
    (
        "#(c) = [[z | 1 <= z <= 9 : e(y, z)] | 1 <= y <= 9] where (\n  \
         e(x, y) over 1 <= x <= 9, 0 < y < 10 = random(c, x, y) < 0.1 or @ or @)",
        "#($I)",
    ),
];
const COMPOSITIONS: [&str; 5] = [
    "x = y and $B(x:I)",
    "(exists 1 <= z <= 9 : e(x, z) and e(z, y))",
    "(exists 1 <= z <= 9 : random(x, z) < 0.15 and $B(z:I) and e(z, y))",
    "(exists 1 <= z < 10 : e(x, z) and random(z, y, c) < 0.15)",
    "(exists 2 <= z <= 9 : e(x, z) and z + 2 = y)",
];

struct Generator<'a> {
    choices: &'a mut Choices,
    /// Expressions that are in scope, each with its type, innermost last.
    variables: Vec<(String, char)>,
    /// The template of each call, with its type and its work.
    calls: Vec<(String, char, u64)>,
    /// How often the expression in hand is evaluated, and the most that any has been in this definition.
    repeats: u64,
    work: u64,
}

pub fn generate(choices: &mut Choices) -> Case {
    let mut generator = Generator { choices, variables: Vec::new(), calls: Vec::new(), repeats: 1, work: 1 };
    let mut program = PRELUDE.to_owned();
    for number in 0..1 + generator.choices.below(4) {
        program += &generator.definition(&format!("f{number}"));
    }
    let (call, ty, _) = generator.calls.last().expect("there is a definition").clone();
    let (first, other) = (generator.fill(&call, 2), generator.choices.pick(&TYPES));
    program += &format!("r = {first},\n");
    generator.variables.push(("r".into(), ty));
    program += &format!("output s = {},\noutput t = r.\n", generator.expression(other, 3));
    let inputs = [("A", "[3,1,4,1,5,9,2,6,5,3,5,8,9,7,9,3,2]"), ("M", "[[2,7,1],[8,2,8],[1,8,2],[8,4,5]]")];
    Case {
        program,
        inputs: inputs.map(|(name, json)| (name.into(), json.into())).into(),
        regroups: false,
        is_wild: false,
        is_large: false,
    }
}

impl Generator<'_> {
    fn definition(&mut self, name: &str) -> String {
        let (definition, call) = self.choices.pick(&DEFINITIONS);
        let (result, other) = (self.choices.pick(&TYPES), self.choices.pick(&TYPES));
        let result = if definition.contains('@') { 'R' } else { result };
        let [mut definition, call] = [definition, call].map(|template| {
            template.replace('#', name).replace('X', &result.to_string()).replace('Y', &other.to_string())
        });
        while definition.contains('@') {
            definition = definition.replacen('@', self.choices.pick(&COMPOSITIONS), 1);
        }
        self.work = 1;
        let text = self.fill(&definition, 2);
        self.calls.push((call, result, self.work));
        text + ",\n"
    }

    fn expression(&mut self, ty: char, depth: u32) -> String {
        let start = self.choices.position();
        let (_, simple, others) = FORMS.into_iter().find(|forms| forms.0 == ty).expect("each type has forms");
        let variables = Vec::from_iter(self.variables.iter().filter(|it| it.1 == ty).map(|it| it.0.clone()));
        let calls =
            Vec::from_iter(self.calls.iter().filter(|it| it.1 == ty && it.2 * self.repeats <= MOST_WORK).cloned());
        let deeper = depth > 0 && self.repeats * REPEATS <= MOST_WORK;
        let weights =
            [(1, true), (5, !variables.is_empty()), (12, deeper), (3, depth > 0 && !calls.is_empty()), (1, deeper)];
        let text = match self.choices.weighted(&weights.map(|(weight, possible)| weight * u64::from(possible))) {
            0 => self.choices.pick(simple).into(),
            1 => self.choices.pick(&variables),
            2 => {
                let form = self.choices.pick(others);
                self.fill(form, depth - 1)
            }
            3 => {
                let (call, _, work) = self.choices.pick(&calls);
                self.work = self.work.max(work * self.repeats);
                self.fill(&call, depth - 1)
            }
            _ => self.fill(&format!("<< $B -> ${ty}, else -> ${ty} >>"), depth - 1),
        };
        self.choices.end_part(start);
        text
    }

    fn fill(&mut self, template: &str, depth: u32) -> String {
        let mut parts = template.split('$');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (ty, rest) = (char::from(part.as_bytes()[0]), &part[1..]);
            let (bound, rest) = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or(("", rest));
            let outer = (self.variables.clone(), self.repeats);
            for (name, ty) in bound.split(',').filter_map(|variable| variable.split_once(':')) {
                self.variables.retain(|variable| variable.0 != name);
                self.variables.push((name.into(), char::from(ty.as_bytes()[0])));
            }
            self.repeats *= if bound.is_empty() { 1 } else { REPEATS };
            self.work = self.work.max(self.repeats);
            let operand = self.expression(ty, depth);
            (self.variables, self.repeats) = outer;
            let is_capped = text.ends_with('~');
            text.truncate(text.len() - usize::from(is_capped));
            text += &match (is_capped, ty) {
                (true, 'I') => format!("({operand} mod 1009)"),
                (true, 'T' | 'R') => format!("few({operand})"),
                (true, 'S') => format!("{{x mod 13 | x in {operand}}}"),
                _ => operand,
            };
            text += rest;
        }
        text
    }
}
