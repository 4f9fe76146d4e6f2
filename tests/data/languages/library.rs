//! Unwinding, niches, overflow checks and quoted names.
pub enum Token { Number(i128), Word(String), End }

pub fn weigh(tokens: Vec<Token>) -> Option<u64> {
    let mut total = 0u64;
    for token in tokens {
        total = match token {
            Token::Number(n) => total.checked_add((n / 3) as u64)?,
            Token::Word(word) => total + u64::from(word.as_bytes()[1]),
            Token::End => break,
        };
    }
    Some(total)
}

pub fn equal(a: &[i32; 8], b: &[i32; 8]) -> usize {
    a.iter().zip(b).filter(|(x, y)| x == y).count()
}
