//! Moving one chunk up or down a tree.

use crate::toolkit::CopyFrom;
use superstep_runtime::Result;

use super::Tree;
use crate::toolkit::{
    Blocks, Buffers, Context, copy_between_messages, copy_unless_in_place, join_all, split_equally,
    split_ranges,
};

impl Tree {
    /// Copies the root's `data` to all, to the largest subtree first.
    pub async fn bcast(&self, cx: &Context<'_>, tag: u32, data: &mut [u8]) -> Result<()> {
        if let Some(parent) = self.parent {
            cx.comm.recv_into(parent, tag, data).await?;
        }
        for child in self.children.iter().rev() {
            cx.comm.send(child.rank, tag, data).await?;
        }
        Ok(())
    }

    /// Combines all values at the root. A rank with children needs an output to work in.
    pub async fn reduce(&self, cx: &Context<'_>, tag: u32, data: &mut Buffers<'_>) -> Result<()> {
        let (rank, len) = (cx.comm.rank(), data.len());
        // While the output is free, the first child's value lands there.
        let input = data.input.take_if(|_| !self.children.is_empty());
        let (first, rest) = self.children.split_at(usize::from(input.is_some()));
        let mut received = cx.pool.take(rest.len() * len);
        let buffers = input
            .map(|_| &mut *data.output)
            .into_iter()
            .chain(split_equally(&mut received, rest.len()));
        join_all(
            self.children
                .iter()
                .zip(buffers)
                .map(|(child, buffer)| cx.comm.recv_into(child.rank, tag, buffer)),
        )
        .await?;

        match input {
            Some(own) if first[0].rank < rank => cx.operator.append(data.output, own),
            Some(own) => cx.operator.prepend(own, data.output),
            None => {}
        }
        for (child, value) in rest.iter().zip(split_equally(&mut received, rest.len())) {
            if child.rank < rank {
                data.prepend(cx.operator, value);
            } else {
                data.append(cx.operator, value);
            }
        }
        drop(received);
        match self.parent {
            Some(parent) => cx.comm.send(parent, tag, data.value()).await?,
            None => data.copy_to_output(),
        }
        Ok(())
    }

    /// Reduces with scratch memory in place of the outputs that ranks other than the root lack.
    pub async fn reduce_to_root(
        &self,
        cx: &Context<'_>,
        tag: u32,
        mut data: Buffers<'_>,
    ) -> Result<()> {
        if self.parent.is_none() || self.children.is_empty() {
            return self.reduce(cx, tag, &mut data).await;
        }
        let mut buffer = cx.pool.take(data.len());
        self.reduce(cx, tag, &mut Buffers::new(data.value(), &mut buffer)).await
    }

    /// Collects every rank's `own` block in the root's `whole`. A rank that passes none has it in
    /// its own `whole`. The tree must be ordered.
    pub async fn gather(
        &self,
        cx: &Context<'_>,
        tag: u32,
        blocks: Blocks<'_>,
        own: Option<&[u8]>,
        whole: &mut [u8],
    ) -> Result<()> {
        let (rank, span) = (cx.comm.rank(), blocks.span(self.ranks.clone()));
        let mut staging;
        let subtree = match (self.parent, own) {
            (None, _) => whole,
            (Some(_), None) => &mut whole[span.clone()],
            (Some(parent), Some(own)) if self.children.is_empty() => {
                return cx.comm.send(parent, tag, own).await;
            }
            (Some(_), Some(_)) => {
                staging = cx.pool.take(span.len());
                &mut *staging
            }
        };
        let parts = self.parts(rank);
        let ranges = parts.iter().map(|part| shifted(blocks.span(part.ranks.clone()), span.start));
        join_all(parts.iter().zip(split_ranges(subtree, ranges)).map(
            |(part, buffer)| async move {
                if part.rank != rank {
                    cx.comm.recv_into(part.rank, tag, buffer).await?;
                } else if let Some(own) = own {
                    copy_between_messages(buffer, own).await?;
                }
                Ok(())
            },
        ))
        .await?;
        match self.parent {
            Some(parent) => cx.comm.send(parent, tag, subtree).await,
            None => Ok(()),
        }
    }

    /// Scatters the root's `whole` into every rank's `own` block, which is empty on a root that works
    /// in place. The tree must be ordered.
    pub async fn scatter(
        &self,
        cx: &Context<'_>,
        tag: u32,
        blocks: Blocks<'_>,
        whole: &[u8],
        own: &mut [u8],
    ) -> Result<()> {
        let span = blocks.span(self.ranks.clone());
        let mut staging;
        let subtree = match self.parent {
            None => whole,
            Some(parent) if self.children.is_empty() => {
                return cx.comm.recv_into(parent, tag, own).await;
            }
            Some(parent) => {
                staging = cx.pool.take(span.len());
                cx.comm.recv_into(parent, tag, &mut staging).await?;
                &*staging
            }
        };
        for child in self.children.iter().rev() {
            let share = shifted(blocks.span(child.ranks.clone()), span.start);
            cx.comm.send(child.rank, tag, &subtree[share]).await?;
        }
        copy_unless_in_place(own, &subtree[shifted(blocks.get(cx.comm.rank()), span.start)]);
        Ok(())
    }

    /// Passes each subtree's total up, then the total of all ranks before it down. The tree must be
    /// ordered. Subtrees that reach the last rank send nothing up, and those that start at the
    /// first get nothing from above.
    pub async fn scan(&self, cx: &Context<'_>, tag: u32, mut data: Buffers<'_>) -> Result<()> {
        let ((rank, p), len) = (cx.rank_and_size(), data.len());
        let parts = self.parts(rank);
        let own = parts.partition_point(|part| part.rank < rank);
        // Row 0 is for what precedes the subtree, and row i + 1 for the total of part i.
        let table = Blocks::equal(len, parts.len() + 1);
        let mut totals = cx.pool.take(len * table.count());
        totals[table.get(own + 1)].copy_from(data.value());
        let senders = parts.iter().zip(split_equally(&mut totals, table.count()).skip(1));
        let senders = senders.filter(|(part, _)| part.rank != rank && part.ranks.end < p);
        join_all(senders.map(|(part, buffer)| cx.comm.recv_into(part.rank, tag, buffer))).await?;

        let known = parts.iter().filter(|part| part.rank == rank || part.ranks.end < p).count();
        let (before, prefixes) = totals[..len * (known + 1)].split_at_mut(len);
        cx.operator.scan(prefixes, known);
        if let Some(parent) = self.parent {
            if self.ranks.end < p {
                cx.comm.send(parent, tag, &prefixes[len * (known - 1)..]).await?;
            }
            if self.ranks.start > 0 {
                cx.comm.recv_into(parent, tag, before).await?;
                for prefix in split_equally(prefixes, known) {
                    cx.operator.prepend(before, prefix);
                }
            }
        }
        for (index, part) in parts.iter().enumerate().rev() {
            if part.rank != rank && part.ranks.start > 0 {
                cx.comm.send(part.rank, tag, &totals[table.get(index)]).await?;
            }
        }
        if !cx.exclusive || rank > 0 {
            data.overwrite().copy_from(&totals[table.get(own + usize::from(!cx.exclusive))]);
        }
        Ok(())
    }
}

fn shifted(range: std::ops::Range<usize>, origin: usize) -> std::ops::Range<usize> {
    range.start - origin..range.end - origin
}
