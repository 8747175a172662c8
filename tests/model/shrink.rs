//! Reduces a failing program to the operations that make it fail.

use super::program::{Op, Program};

/// Shortens one of the program's lists, which `list` selects: its threads, a thread's operations or
/// a capture's. Tries removing chunks of ever smaller size, and keeps each removal after which the
/// program still fails.
fn shorten<T>(
    program: &mut Program,
    list: impl Fn(&mut Program) -> Option<&mut Vec<T>>,
    fails: &mut impl FnMut(&Program) -> bool,
) {
    let len = |program: &mut Program| list(program).map_or(0, |list| list.len());
    let mut run = len(program);
    while run > 0 {
        let mut end = len(program);
        while end > 0 {
            let (start, mut shorter) = (end.saturating_sub(run), program.clone());
            list(&mut shorter).unwrap().drain(start..end);
            if fails(&shorter) {
                *program = shorter;
            }
            end = start;
        }
        run /= 2;
    }
}

/// Returns the operations inside `op`, if it is a capture.
fn captured(op: &mut Op) -> Option<&mut Vec<Op>> {
    match op {
        Op::Capture { ops, .. } => Some(ops),
        Op::OnNewThread(op) => captured(op),
        _ => None,
    }
}

/// Returns a program that failed when last tried, and that passed with any one operation removed.
pub fn shrink(mut program: Program, mut fails: impl FnMut(&Program) -> bool) -> Program {
    loop {
        let size = program.size();
        shorten(&mut program, |program| Some(&mut program.0), &mut fails);
        for thread in 0..program.0.len() {
            shorten(
                &mut program,
                |program| Some(&mut program.0[thread]),
                &mut fails,
            );
            for index in 0..program.0[thread].len() {
                shorten(
                    &mut program,
                    |program| captured(&mut program.0[thread][index]),
                    &mut fails,
                );
            }
        }
        if program.size() == size {
            return program;
        }
    }
}
