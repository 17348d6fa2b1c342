//! Choosing the shape of a grid.

use superstep_runtime::raw::sorting;

/// A number of ranks has fewer prime factors, so any further dimensions have the length 1.
const MOST_FACTORS: usize = 32;

/// `given` with its zeros replaced so that the product is `ranks`, if that can be.
pub fn complete_shape(ranks: usize, given: &[usize]) -> Option<Vec<usize>> {
    let fixed =
        given.iter().fold(1, |product: usize, &length| product.saturating_mul(length.max(1)));
    let free = given.iter().filter(|&&length| length == 0).count();
    if ranks == 0 || !ranks.is_multiple_of(fixed) || (free == 0 && ranks != fixed) {
        return None;
    }
    let mut chosen = balanced_factors(ranks / fixed, free.min(MOST_FACTORS)).into_iter();
    let fill = |&length| if length > 0 { length } else { chosen.next().unwrap_or(1) };
    Some(given.iter().map(fill).collect())
}

/// `count` factors of `number`, largest first, whose largest and smallest differ least. Of several
/// such, those with the greatest smallest one, then the greatest next one, and so on.
fn balanced_factors(number: usize, count: usize) -> Vec<usize> {
    let small = (1..=number.isqrt()).filter(|&divisor| number.is_multiple_of(divisor));
    let divisors = sorting::distinct(small.flat_map(|divisor| [divisor, number / divisor]));
    let mut search =
        Search { divisors: &divisors, chosen: Vec::new(), best: Vec::new(), spread: usize::MAX };
    search.extend(number, count);
    search.best
}

struct Search<'a> {
    divisors: &'a [usize],
    chosen: Vec<usize>,
    best: Vec<usize>,
    spread: usize,
}

impl Search<'_> {
    /// Tries every way to go on with `left` factors of `rest` that could beat the best.
    fn extend(&mut self, rest: usize, left: usize) {
        let Some(later) = left.checked_sub(1) else {
            let spread =
                self.chosen.first().zip(self.chosen.last()).map_or(0, |(most, least)| most - least);
            if spread < self.spread || self.chosen.iter().rev().gt(self.best.iter().rev()) {
                (self.spread, self.best) = (spread, self.chosen.clone());
            }
            return;
        };
        let (first, last) = (self.chosen.first().copied(), self.chosen.last().copied());
        for &factor in self.divisors.iter().take_while(|&&factor| factor <= last.unwrap_or(rest)) {
            // To do as well, every factor must be at least this.
            let least = first.unwrap_or(factor).saturating_sub(self.spread).max(1);
            let can_reach = factor.saturating_pow(left as u32) >= rest;
            let can_beat = factor >= least && least.saturating_pow(later as u32) <= rest / factor;
            if rest.is_multiple_of(factor) && can_reach && can_beat {
                self.chosen.push(factor);
                self.extend(rest / factor, later);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::balanced_factors;

    #[test]
    fn three_factors_differ_no_more_than_any_three_do() {
        for number in 1..400 {
            let triples = (1..=number).flat_map(|a| (1..=a).map(move |b| [a, b, number / (a * b)]));
            let valid = triples.filter(|&[a, b, c]| a * b * c == number && c <= b);
            let least = valid.map(|[a, _, c]| a - c).min();
            let found = balanced_factors(number, 3);
            assert_eq!(
                (found.iter().product::<usize>(), Some(found[0] - found[2])),
                (number, least)
            );
        }
    }

    #[test]
    fn a_tie_goes_to_the_greater_small_factors() {
        assert_eq!(balanced_factors(14 * 12 * 12 * 7 * 7, 5), [14, 14, 9, 8, 7]);
    }

    #[test]
    fn a_number_with_many_divisors_is_split_at_any_count() {
        for count in [1, 2, 6, 12, 32] {
            let found = balanced_factors(2_095_133_040, count);
            assert_eq!((found.len(), found.iter().product::<usize>()), (count, 2_095_133_040));
        }
    }
}
