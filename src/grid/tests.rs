//! Axes, takes and cuts against naive lists, on random grids and selections.

use fastrand::Rng;

use super::*;

pub fn draw_pick(rng: &mut Rng, extent: u64) -> Pick {
    let (start, step) = (rng.u64(..extent), [1, 1, 2, 5, -1, -3][rng.usize(..6)]);
    let room = if step > 0 { extent - 1 - start } else { start } / i64::unsigned_abs(step) + 1;
    match rng.u8(..3) {
        0 => Pick::List((0..rng.usize(1..12)).map(|_| rng.u64(..extent)).collect()),
        _ => Pick::Range { start, step, len: rng.u64(1..=room) },
    }
}

/// Every combination of one item from each list, in C order.
pub fn product<T: Clone>(lists: impl Iterator<Item = Vec<T>>) -> Vec<Vec<T>> {
    lists.fold(vec![vec![]], |rows, list| {
        let longer = |row: &Vec<T>, item: &T| [&row[..], std::slice::from_ref(item)].concat();
        rows.iter().flat_map(|row| list.iter().map(|item| longer(row, item))).collect()
    })
}

/// The source of each element of `takes`, in the order of the result.
fn sources(takes: &[Take]) -> Vec<Vec<u64>> {
    product(takes.iter().map(|take| {
        let mut pairs: Vec<_> = (0..take.len()).map(|n| (take.target(n), take.source(n))).collect();
        pairs.sort_unstable();
        pairs.into_iter().map(|pair| pair.1).collect()
    }))
}

fn draw(seed: u64) -> (Rng, Vec<Axis>, Vec<Pick>, Takes) {
    let mut rng = Rng::with_seed(seed);
    let (mut axes, mut picks) = (Vec::new(), Vec::new());
    for _ in 0..rng.usize(..4) {
        let extent = rng.u64(1..20);
        axes.push(Axis::new(extent, (0..20).map(|_| (rng.u64(1..6), rng.u64(1..4)))).unwrap());
        picks.push(draw_pick(&mut rng, extent));
    }
    let takes = picks.iter().map(Pick::take).collect();
    (rng, axes, picks, takes)
}

#[test]
fn places_hold_each_element_once_and_cost_counts_them() {
    for seed in 0..500 {
        let (_, axes, picks, takes) = draw(seed);
        let (mut found, mut cost) = (Vec::new(), Cost::default());
        for place in Places::new(&axes, &takes) {
            (cost.chunks, cost.elements) =
                (cost.chunks + 1, cost.elements + volume(place.nominal()));
            found.extend(product(place.0.iter().map(|hit| {
                assert!(hit.take.last_source() < hit.inside, "seed {seed}");
                let pair = |n| (hit.take.target(n), hit.start + hit.take.source(n));
                (0..hit.take.len()).map(pair).collect()
            })));
        }
        let pairs = |pick: &Pick| (0..pick.len()).map(|n| (n, pick.get(n))).collect();
        found.sort_unstable();
        assert_eq!(found, product(picks.iter().map(pairs)), "seed {seed}");
        assert_eq!(cost, Cost::of(&axes, &takes), "seed {seed}");
    }
}

#[test]
fn slabs_follow_one_another_from_any_position() {
    for seed in 0..500 {
        let (mut rng, axes, picks, takes) = draw(seed);
        let (all, cuts) = (sources(&takes), Cuts::new(&axes, &picks, &takes, rng.u64(1..50), 60));
        assert_eq!(cuts.clone().flat_map(|slab| sources(&slab)).collect::<Vec<_>>(), all);
        let (position, most) = (rng.usize(..all.len()), rng.u64(1..30));
        let slab = sources(&cuts.at(position as u64, most).unwrap());
        assert!((1..=most).contains(&(slab.len() as u64)), "seed {seed}");
        assert_eq!(slab, all[position..][..slab.len()], "seed {seed}");
    }
}

#[test]
fn an_axis_extends_only_its_own_beginning() {
    let axis = |extent, runs: &[(u64, u64)]| Axis::new(extent, runs.to_vec()).unwrap();
    let earlier = axis(7, &[(3, 1), (2, 9)]);
    assert!(earlier.extends(&earlier) && axis(20, &[(3, 1), (2, 2), (13, 1)]).extends(&earlier));
    assert!(!axis(6, &[(3, 1), (2, 9)]).extends(&earlier));
    assert!(
        !axis(9, &[(3, 3)]).extends(&earlier)
            && !axis(9, &[(3, 1), (2, 1), (4, 1)]).extends(&earlier)
    );
}
