//! When a batch leaves, and what happens while the device is busy.

use crate::rig::Rig;
use crate::tiny::words;

const NEVER: &str = "--batch-wait 3600000";

#[test]
fn requests_share_a_batch_that_leaves_when_it_is_full() {
    for limit in ["--batch-sentences 3", "--batch-tokens 12"] {
        let (driver, rig) = Rig::held(&format!("{NEVER} {limit}"));
        let _first = rig.occupy_a_worker();
        let sentences = [1, 2, 3].map(|seed| [words(2, seed)]);
        let pending = sentences.each_ref().map(|each| rig.client.embed(each));
        rig.client.wait_for("sentences", 4);
        assert_eq!(rig.client.counter("batches"), 2);
        driver.release(0);
        for (pending, sentence) in pending.into_iter().zip(&sentences) {
            pending.answer().assert_embeds(sentence);
        }
    }
}

#[test]
fn a_batch_leaves_at_its_deadline_while_the_device_is_busy() {
    let (driver, rig) = Rig::held("--batch-wait 5");
    let pending = [rig.occupy_a_worker(), rig.occupy_a_worker()];
    driver.release(0);
    for pending in pending {
        pending.answer().assert_embeds(&[words(1, 0)]);
    }
}

#[test]
fn a_batch_leaves_before_its_deadline_once_the_device_is_idle() {
    let (driver, rig) = Rig::held(NEVER);
    let _first = rig.occupy_a_worker();
    let sentence = [words(2, 1)];
    let second = rig.client.embed(&sentence);
    rig.client.wait_for("held", 2);
    assert_eq!(rig.client.counter("batches"), 1);
    driver.release(0);
    second.answer().assert_embeds(&sentence);
}

#[test]
fn a_full_server_answers_503_and_recovers() {
    let (driver, rig) = Rig::held("--capacity 3");
    let (one, two) = ([words(1, 1)], [words(1, 2), words(1, 3)]);
    let first = rig.client.embed(&two);
    rig.client.wait_for("held", 2);
    // A request is taken whole or not at all.
    let refused = rig.client.embed(&two).answer();
    refused.assert_refuses(503, "full");
    assert!(refused.head.contains("retry-after: 1"));
    let second = rig.client.embed(&one);
    rig.client.wait_for("held", 3);
    rig.client.embed(&one).answer().assert_refuses(503, "full");

    driver.release(0);
    first.answer().assert_embeds(&two);
    second.answer().assert_embeds(&one);
    assert_eq!(rig.client.counter("held"), 0);
    rig.client.embed(&two).answer().assert_embeds(&two);
}

#[test]
fn clients_that_hang_up_cost_the_others_nothing() {
    let (driver, rig) = Rig::held("--batch-wait 0");
    let (on_device, _other_worker) = (rig.occupy_a_worker(), rig.occupy_a_worker());
    let in_queue = rig.client.embed(&[words(3, 1), words(3, 2)]);
    let half_sent = rig.client.start("POST /embed", 100, b"{");
    let sentence = [words(2, 3)];
    let patient = rig.client.embed(&sentence);
    rig.client.wait_for("held", 5);
    rig.client.wait_for("open_requests", 5);
    drop((on_device, in_queue, half_sent));
    rig.client.wait_for("open_requests", 2);

    driver.release(0);
    patient.answer().assert_embeds(&sentence);
    rig.client.wait_for("held", 0);
    assert_eq!(rig.client.counter("abandoned"), 2);
    assert_eq!(rig.client.counter("sentences"), 3);
}
