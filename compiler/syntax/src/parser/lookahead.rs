//! Questions about the tokens ahead, which the grammar asks in place of trying a rule and backing up.

use super::Builder;
use crate::token::Token;

impl Builder<'_> {
    pub fn token(&self, at: usize) -> Option<Token> {
        self.lexed.tokens.get(at).copied()
    }

    /// Whether a pattern and a `=` start here.
    pub fn names_a_value(&self, at: usize) -> bool {
        matches!(self.token(at), Some(Token::Name | Token::OpenBracket))
            && self.token(self.after_group(at)) == Some(Token::Equal)
    }

    /// Whether a `(` here holds the whole of an `over`, and not just its first end.
    pub fn encloses_over(&self, at: usize) -> bool {
        self.token(at) == Some(Token::OpenParen)
            && matches!(self.token(self.after_group(at)), Some(Token::Equal | Token::From))
    }

    /// Whether a definition starts here, even a faulty one such as `f(n + 1) = n`.
    pub fn starts_definition(&self, at: usize) -> bool {
        match self.token(at) {
            Some(Token::Import | Token::Input | Token::Output | Token::Associative) => true,
            Some(Token::Name | Token::OpenBracket) => self.is_head(at),
            _ => false,
        }
    }

    /// Whether a reserved word is being defined here, as in `first = 1`.
    pub fn misuses_reserved(&self, at: usize) -> bool {
        self.token(at).is_some_and(Token::is_reserved) && self.is_head(at)
    }

    fn is_head(&self, at: usize) -> bool {
        let mut next = self.after_group(at);
        if self.token(next) == Some(Token::OpenParen) {
            next = self.after_group(next);
        }
        matches!(self.token(next), Some(Token::Equal | Token::Over | Token::From))
    }

    /// Where to go on after the top-level definition at `start` has failed. Its brackets may not balance, so a
    /// definition that starts a line no further in than it did will also do.
    pub fn resumption(&self, start: usize) -> usize {
        let (tokens, indent) = (&self.lexed.tokens, self.indent(start).unwrap_or(0));
        let mut depth = 0isize;
        for at in start + 1..tokens.len() {
            let before = tokens[at - 1];
            depth += isize::from(before.closer().is_some()) - isize::from(before.is_closer());
            let outside = depth == 0 && before == Token::Comma;
            if (outside || self.indent(at).is_some_and(|other| other <= indent)) && self.starts_definition(at) {
                return at;
            }
        }
        tokens.len()
    }

    /// How far in a token stands, if it is the first on its line.
    pub fn indent(&self, at: usize) -> Option<usize> {
        let spans = &self.lexed.spans;
        let from = if at == 0 { 0 } else { spans[at - 1].end as usize };
        let gap = &self.lexed.text[from..spans.get(at)?.start as usize];
        gap.rfind(['\n', '\r']).map(|line_end| gap.len() - line_end - 1).or((at == 0).then_some(gap.len()))
    }

    /// The position after a token or, if it opens a bracket, after the closer.
    fn after_group(&self, at: usize) -> usize {
        self.lexed.group_ends.get(at).map_or(at, |&end| end as usize) + 1
    }
}
