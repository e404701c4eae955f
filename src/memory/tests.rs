use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use fastrand::Rng;

use super::*;
use crate::error::Kind;

#[tokio::test]
async fn a_pool_never_lends_more_than_it_has_and_gets_all_back() {
    let (pool, lent) = (Pool::new(100 * KIB, Duration::from_secs(60)), Arc::new(AtomicU64::new(0)));
    let borrower = async |seed| {
        let mut rng = Rng::with_seed(seed);
        for _ in 0..50 {
            let bytes = rng.u64(..150 * KIB);
            let mut permit = pool.reserve(bytes).await.unwrap();
            let kept = rng.u64(..=bytes.min(pool.size()));
            let permit = if rng.bool() {
                [permit.split(kept)]
            } else {
                permit.shrink(kept);
                [permit]
            };
            assert!(lent.fetch_add(kept, SeqCst) + kept <= pool.used());
            tokio::task::yield_now().await;
            lent.fetch_sub(kept, SeqCst);
            drop(permit);
        }
    };
    futures::future::join_all((0..16).map(borrower)).await;
    assert_eq!(pool.used(), 0);
}

#[tokio::test]
async fn a_wait_ends_when_its_queue_stands_still() {
    let pool = Pool::new(MIB, Duration::from_millis(10));
    let _held = pool.reserve(MIB).await.unwrap();
    assert_eq!(pool.reserve(1).await.unwrap_err().kind(), Kind::Overloaded);
}

#[tokio::test]
async fn one_store_leaves_room_for_the_others() {
    let budget = Budget::new(32 * MIB, Duration::from_millis(1));
    let _silent = budget.to_decode(u64::MAX, 1, true).await.unwrap();
    assert!(budget.to_decode(1, 1, true).await.is_err());
    let _remote = budget.to_decode(MIB, 2, true).await.unwrap();
    assert!(budget.to_decode(MIB, 3, false).await.is_ok());
}

#[test]
fn a_buffer_has_its_length_and_keeps_its_permit_to_the_end() {
    let (pool, mut rng) = (Pool::new(MIB, Duration::ZERO), Rng::with_seed(1));
    for _ in 0..200 {
        let len = rng.usize(..1 << rng.clone().u32(1..20));
        let mut buffer = Buffer::new(len);
        // A small one may be an idle buffer of up to twice its size.
        let own = (len + len / 16) as u64;
        assert!(buffer.len() == len && buffer.footprint() <= own.max(MIB.min(2 * own)));
        buffer.charge(pool.try_reserve(KIB));
        let bytes = buffer.freeze();
        assert_eq!(pool.used(), KIB);
        drop(bytes);
        assert_eq!(pool.used(), 0);
    }
}
