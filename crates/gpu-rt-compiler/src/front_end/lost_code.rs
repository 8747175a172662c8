//! Finding the work that a lower `__CUDA_ARCH__` takes out of a function, with nothing in its place.
//!
//! A kernel that is only for new GPUs is often empty for older ones. It must not run as if it had
//! worked, and the file's other kernels must still compile. So it fails where the work would be.

use std::collections::{HashMap, HashSet};

use super::statements::{Function, Piece, Role};

/// A place where work is missing.
pub(super) struct Gap {
    /// The token that follows it.
    pub(super) at: usize,
    /// What goes before and after the call that fails, so that it runs only where work is missing.
    pub(super) around: (String, &'static str),
}

/// Compares the functions for the highest architecture with those for a lower one.
pub(super) fn gaps(highest: &[Function], lower: &[Function]) -> Vec<Gap> {
    let by_identity = HashMap::<_, _>::from_iter(highest.iter().map(|old| (old.identity, old)));
    let remaining = HashSet::<_>::from_iter(lower.iter().map(|new| new.identity));
    // A stub may stand for a whole function.
    let replaced = highest
        .iter()
        .filter(|old| !remaining.contains(&old.identity));
    let replaced = HashMap::<_, _>::from_iter(replaced.map(|old| (&old.name, old)));
    let gaps_of = |new: &Function| match by_identity.get(&new.identity) {
        Some(old) => gaps_between(&old.pieces, &new.pieces),
        None if has_work(&new.pieces) => Vec::new(),
        None => (replaced.get(&new.name))
            .map_or_else(Vec::new, |old| gaps_between(&old.pieces, &new.pieces)),
    };
    lower.iter().flat_map(gaps_of).collect()
}

fn has_work(pieces: &[Piece]) -> bool {
    pieces.iter().any(|piece| piece.role == Role::Work)
}

fn gaps_between(old: &[Piece], new: &[Piece]) -> Vec<Gap> {
    let mut in_new = HashMap::<_, _>::from_iter(new.iter().map(|piece| piece.identity).zip(0..));
    // The closing braces always match.
    in_new.extend(old.last().map(|last| (last.identity, new.len() - 1)));
    let last_work = new.iter().rposition(|piece| piece.role == Role::Work);
    // A function with work of its own for the lower architecture may well skip a step of plain C++.
    let in_old = HashSet::<_>::from_iter(old.iter().map(|piece| piece.identity));
    let is_ported = (new.iter()).any(|p| p.role == Role::Work && !in_old.contains(&p.identity));
    let (mut gaps, mut old_start, mut new_start) = (Vec::new(), 0, 0);
    for (old_end, common) in old.iter().enumerate() {
        let Some(&new_end) = in_new.get(&common.identity).filter(|&&at| at >= new_start) else {
            continue;
        };
        let (removed, added) = (&old[old_start..old_end], &new[new_start..new_end]);
        let next = &new[new_start];
        let is_excused = is_ported && has_work(removed) && !removed.iter().any(|p| p.has_ptx);
        if !is_excused && is_loss(removed, added, next, last_work >= Some(new_end)) {
            gaps.push(Gap {
                at: next.range.start,
                around: around(removed, added),
            });
        }
        (old_start, new_start) = (old_end + 1, new_end + 1);
    }
    gaps
}

fn around(removed: &[Piece], added: &[Piece]) -> (String, &'static str) {
    // The work was one more branch of an `if` or a `switch`.
    if removed.first().is_some_and(is_alternative) {
        let heads = removed.iter().take_while(|piece| piece.role == Role::Head);
        return (heads.map(|piece| &piece.head[..]).collect(), "");
    }
    // An added `if` stays one statement, since it may follow an `else`.
    match added.first().filter(|first| first.head.starts_with("if ")) {
        Some(_) if has_work(removed) => ("if (true) ".into(), " else"),
        Some(first) => (first.head.clone(), " else"),
        None => (String::new(), ""),
    }
}

fn is_else(piece: &Piece) -> bool {
    piece.head == "else "
}

fn is_alternative(piece: &Piece) -> bool {
    is_else(piece) || piece.head.ends_with(": ")
}

/// Returns whether work is lost when `added` takes the place of `removed`. `next` is the first piece
/// that is there now.
fn is_loss(removed: &[Piece], added: &[Piece], next: &Piece, is_work_later: bool) -> bool {
    let is_declared = is_work_later && added.iter().any(|piece| piece.role == Role::Declaration);
    let has_ptx = removed.iter().any(|piece| piece.has_ptx);
    let is_real = |piece: &Piece| piece.role == Role::Work && !(piece.is_stub && has_ptx);
    if added.iter().any(is_real) || is_declared || is_else(next) {
        return false;
    }
    let Some(work) = removed.iter().rposition(|piece| piece.role == Role::Work) else {
        // Only the lower architecture leaves early, perhaps for some types alone.
        let has_jump = |pieces: &[Piece]| pieces.iter().any(|piece| piece.is_jump);
        return has_jump(added) && !has_jump(removed) && is_work_later;
    };
    // After a fast path that jumps or ends in `else`, the code that follows does the same work.
    let is_fast_path = !is_alternative(&removed[0]) && removed[work..].iter().any(|p| p.is_jump)
        || removed.last().is_some_and(is_else);
    !(is_fast_path && is_work_later)
}
