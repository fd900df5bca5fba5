//! What groups and sub-groups do together.

use crate::device::{Grid, Module, input, output};
use crate::random_words;

on_both_engines!(
    builds!("collectives.spv", "../clang22/collectives.spv"),
    [
        groups_reduce_scan_vote_and_broadcast,
        sub_groups_reduce_scan_vote_and_shuffle
    ]
);

/// Runs a kernel on two groups, and checks what each work-item got from its `width` neighbours.
fn collectives(
    module: &Module<'_>,
    name: &str,
    group: [u32; 3],
    width: usize,
) -> (Vec<i32>, Vec<[i64; 13]>) {
    let items = (group[0] * group[1]) as usize;
    let numbers: Vec<i32> = random_words(2 * items)
        .iter()
        .map(|word| (word % 2000) as i32 - 1000)
        .collect();
    let mut out = vec![[0i64; 13]; 2 * items];
    let grid = Grid {
        group: Some(group),
        ..Grid::new([group[0], 2 * group[1], 1])
    };
    module.run(name, grid, [input(&numbers), output(&mut out)]);
    let teams = numbers.chunks(items).flat_map(|group| group.chunks(width));
    let members = teams.flat_map(|team| (0..team.len()).map(move |lane| (team, lane)));
    for ((team, lane), got) in members.zip(&out) {
        let all = || team.iter().map(|&x| i64::from(x));
        let expected = [
            all().sum(),
            all().min().unwrap(),
            team.iter().map(|&x| x as u32).max().unwrap().into(),
            all().take(lane + 1).sum::<i64>() << 20,
            all().take(lane).max().unwrap_or(i32::MIN.into()),
            all().take(lane + 1).sum(),
            all().max().unwrap(),
            i64::from(all().any(|x| x > 990)) + 2 * i64::from(all().all(|x| x > -990)),
            team[team.len() - 1].into(),
        ];
        assert_eq!(got[..9], expected, "{name} {group:?}, lane {lane}");
    }
    (numbers, out)
}

fn groups_reduce_scan_vote_and_broadcast(module: &Module<'_>) {
    for items in [1, 70, 256] {
        collectives(module, "of_group", [items, 1, 1], items as usize);
    }
}

fn sub_groups_reduce_scan_vote_and_shuffle(module: &Module<'_>) {
    for (width, group) in [
        (8, [20, 1, 1]),
        (8, [6, 7, 1]),
        (32, [128, 1, 1]),
        (32, [10, 7, 1]),
    ] {
        let (numbers, out) = collectives(module, &format!("of_sub_group_{width}"), group, width);
        let items = (group[0] * group[1]) as usize;
        for (i, got) in out.iter().enumerate() {
            let (team, lane) = (i % items / width, i % items % width);
            let size = width.min(items - team * width) as i64;
            let expected = [
                (team * 100 + lane) as i64,
                (items.div_ceil(width) * 100 + width) as i64,
                numbers[i ^ 1].into(),
                [numbers[i].into(), got[0], got[0] * size][team % 3],
            ];
            assert_eq!(got[9..], expected, "{group:?}, item {i}");
        }
    }
}
