//! The arithmetic of a Cartesian grid, for every language's interface.

/// Its ranks are numbered with the last dimension varying fastest.
#[derive(Clone, Debug)]
pub struct Cartesian(pub Vec<Dimension>);

/// One direction of a grid.
#[derive(Clone, Copy, Debug)]
pub struct Dimension {
    /// How many ranks lie along it.
    pub length: usize,
    /// Whether the last of them is next to the first.
    pub is_periodic: bool,
}

impl Dimension {
    /// `None` past the edge.
    pub fn wrap(self, coordinate: i128) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.length as i128);
        (self.is_periodic || wrapped == coordinate).then_some(wrapped as usize)
    }
}

impl Cartesian {
    /// The number of its ranks, which saturates.
    pub fn size(&self) -> usize {
        self.0.iter().fold(1, |size, dimension| size.saturating_mul(dimension.length))
    }

    /// Where `rank` lies.
    pub fn coordinates(&self, mut rank: usize) -> Vec<usize> {
        let mut coordinates = vec![0; self.0.len()];
        for (coordinate, dimension) in coordinates.iter_mut().zip(&self.0).rev() {
            (rank, *coordinate) = (rank / dimension.length, rank % dimension.length);
        }
        coordinates
    }

    /// The rank that lies there.
    pub fn rank(&self, coordinates: &[usize]) -> usize {
        self.0.iter().zip(coordinates).fold(0, |rank, (dimension, at)| rank * dimension.length + at)
    }

    /// The rank that lies `steps` from `rank` along dimension `index`.
    pub fn shifted(&self, rank: usize, index: usize, steps: i64) -> Option<usize> {
        let mut coordinates = self.coordinates(rank);
        coordinates[index] = self.0[index].wrap(coordinates[index] as i128 + i128::from(steps))?;
        Some(self.rank(&coordinates))
    }

    /// The grid through `rank` that has only the dimensions `kept`, and the ranks that are in it.
    pub fn slice(&self, rank: usize, kept: &[usize]) -> (Cartesian, Vec<usize>) {
        let part = Cartesian(kept.iter().map(|&index| self.0[index]).collect());
        let mut coordinates = self.coordinates(rank);
        let member = |rank| {
            for (&index, at) in kept.iter().zip(part.coordinates(rank)) {
                coordinates[index] = at;
            }
            self.rank(&coordinates)
        };
        let members = (0..part.size()).map(member).collect();
        (part, members)
    }
}
