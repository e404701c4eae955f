//! The copy, windows and assembly against naive loops, on random layouts and selections.

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::grid::tests::{draw_pick, product};
use crate::grid::{Pick, Take, Takes, parts};
use crate::memory::Pool;

fn assembly(takes: &[Take], item: usize) -> Assembly {
    Assembly::new(takes, &DataType::Raw(item as u32), &Arc::new(Pool::new(0, Duration::ZERO)))
}

#[test]
fn windows_of_any_layout_assemble_the_selection() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let shape: Vec<u64> = (0..rng.usize(1..4)).map(|_| rng.u64(1..12)).collect();
        let (item, mut order): (_, Vec<_>) =
            ([1, 2, 3, 4, 8][rng.usize(..5)], (0..shape.len()).collect());
        rng.shuffle(&mut order);
        let mut layout = Layout::packed(&shape, order.into_iter(), item);
        if rng.bool() {
            layout.offset = layout.strides[0] * (shape[0] as i64 - 1);
            layout.strides[0] *= -1;
        }
        let len = shape.iter().product::<u64>() as usize * item;
        let stored: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
        let picks: Vec<_> = shape.iter().map(|&extent| draw_pick(&mut rng, extent)).collect();
        let takes: Takes = picks.iter().map(Pick::take).collect();

        let (slab, mut seen) = (assembly(&takes, item), Vec::new());
        for window in layout.windows(takes.clone(), item, rng.u64(..40), rng.u64(1..300)) {
            assert!(!seen.contains(&window.bytes), "seed {seed}: a window is read twice");
            let bytes = &stored[window.bytes.start as usize..window.bytes.end as usize];
            let view = View { bytes, layout: layout.after(window.bytes.start), swap: &Swap::None };
            slab.put(&Piece { takes: &window.takes, view }).unwrap();
            seen.push(window.bytes);
        }
        let indices = picks.iter().map(|pick| (0..pick.len()).map(|n| pick.get(n)).collect());
        let element = |index: Vec<u64>| {
            let offsets = index.iter().zip(&layout.strides).map(|(&at, stride)| at as i64 * stride);
            stored[(layout.offset + offsets.sum::<i64>()) as usize..][..item].to_vec()
        };
        let expected: Vec<u8> = product(indices).into_iter().flat_map(element).collect();
        assert_eq!(slab.finish().unwrap().values[..], expected, "seed {seed}");
    }
}

#[test]
fn a_gap_or_an_overlap_is_refused_even_if_they_cancel_out() {
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let takes: Takes = (0..rng.usize(1..4)).map(|_| draw_pick(&mut rng, 9).take()).collect();
        let mut pieces: Vec<_> = parts(&takes, rng.u64(1..5)).collect();
        let (one, other) = (rng.usize(..pieces.len()), rng.usize(..pieces.len()));
        match rng.u8(..3) {
            0 if one != other => pieces[one] = pieces[other].clone(),
            1 => pieces.push(pieces[one].clone()),
            _ => _ = pieces.remove(one),
        }
        let slab = assembly(&takes, 1);
        for takes in &pieces {
            slab.put(&Piece { takes, view: View::constant(&[1], takes.len()) }).unwrap();
        }
        assert!(slab.finish().is_err(), "seed {seed}");
    }
}

#[test]
#[should_panic(expected = "a take leaves its layout")]
fn a_take_whose_offset_overflows_is_not_copied() {
    let takes = [Take::Even { from: 0, step: 1 << 62, len: 2, to: 0, backward: false }];
    Piece { takes: &takes, view: View::packed(&[0; 8], &[2], 4) }.gather(4);
}
