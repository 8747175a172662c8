//! Tests of parsing and of errors. The conformance files in `files/ptx` test the results.

use super::*;

fn statement(template: &str, constraints: &[&str]) -> Statement {
    let operand = |(index, constraint): (usize, &&str)| Operand {
        constraint: constraint.to_string(),
        expression: format!("operand{index}"),
    };
    Statement {
        template: template.into(),
        operands: constraints.iter().enumerate().map(operand).collect(),
        is_basic: constraints.is_empty(),
    }
}

fn translated(template: &str) -> Result<String, String> {
    translate(&statement(template, &["+r", "r", "l", "n"]))
}

#[test]
fn tells_ptx_from_other_assembly() {
    // The template, a constraint, and whether it is PTX on the CPU and on AMD.
    for (template, constraint, expected) in [
        ("mov.u32 %0, %%laneid;", "=r", [true, true]),
        ("{\n\t.reg .pred p;\n}", "r", [true, true]),
        (".reg .b32 t;", "r", [true, true]),
        ("{ again: @p bra again; }", "r", [true, true]),
        ("trap;", "r", [true, true]),
        ("lock; xaddl %0, (%1)", "+r", [false, true]),
        ("1: ld1 {v0.4s}, [%0]\n b.ne 1b", "r", [false, true]),
        ("v_add_f16 %0, %0, %0 ; twice", "+v", [false, false]),
        (".p2align 3\nstart: s_nop 0", "s", [false, false]),
        ("; a comment", "v", [false, false]),
        ("", "+f", [true, true]),
        ("/* nothing */", "l", [true, true]),
        ("", "+r", [false, true]),
        ("", "+v", [false, false]),
    ] {
        let statement = statement(template, &[constraint]);
        let found = [false, true].map(|is_amd| is_ptx(&statement, is_amd));
        assert_eq!(found, expected, "{template}");
    }
    assert!(!is_ptx(&statement("", &[]), true));
}

#[test]
fn each_expression_appears_once_on_one_line() {
    let code = translated("mad.lo.u32 %0, %1, %1, %0; // twice\n add.u32 %0, %0, %3;").unwrap();
    assert!(code.starts_with('{') && code.ends_with('}') && !code.contains('\n'));
    for index in 0..4 {
        assert_eq!(code.matches(&format!("operand{index}")).count(), 1);
    }
}

#[test]
fn only_types_must_come_in_order() {
    assert!(translated("ld.global.acquire.gpu.b32 %0, [%2];").is_ok());
    assert!(translated("ld .acquire.gpu .global.b32 %0, [%2];").is_ok());
    assert!(translated("cvt.rzi.s32.f32 %0, %1;").is_ok());
    assert!(translated("cvt.rzi.f32.s32 %0, %1;").is_err());
}

#[test]
fn errors_name_what_is_not_supported() {
    const SPANS: &str = "a scope that spans several asm statements";
    for (template, error) in [
        (
            "ldmatrix.sync.aligned.m8n8.x1.b16 {%0}, [%1];",
            "ldmatrix.sync.aligned.m8n8.x1.b16",
        ),
        ("add.fast.u32 %0, %1, 1;", "add.fast.u32"),
        ("add.cc.cc.u32 %0, %1, 1;", "add.cc.cc.u32"),
        ("mul.u32 %0, %1, 1;", "mul.u32"),
        ("ld.shared::cluster.u32 %0, [%1];", "ld.shared::cluster.u32"),
        ("%laneid %0;", "%laneid"),
        (".shared .b32 x;", ".shared.b32"),
        (".reg .v4 .b32 x;", ".reg.v4.b32"),
        ("again: add.u32 %0, %0, 1;", "the label again"),
        ("bar.sync 1, 64;", "bar.sync with these operands"),
        (
            "ld.global.u32 %0, [%1];",
            "ld.global.u32 with these operands",
        ),
        ("ld.v2.u32 {%0}, [%2];", "ld.v2.u32 with these operands"),
        ("mov.u32 %3, 1;", "mov.u32 with these operands"),
        ("mov.f32 %0, 1;", "mov.f32 with these operands"),
        ("mov.u32 %0, 1 + 2;", "mov.u32 with these operands"),
        ("@%1 trap;", "trap with these operands"),
        ("mov.u32 %0, %4;", "%4 in mov.u32"),
        (
            "mov.u32 %0, %%dynamic_smem_size;",
            "%dynamic_smem_size in mov.u32",
        ),
        ("{ .reg .b32 t; } mov.b32 %0, t;", "t in mov.b32"),
        (".reg .b32 t<2>; mov.b32 t2, 0;", "t2 in mov.b32"),
        ("{ .reg .pred p;", SPANS),
        ("}", SPANS),
    ] {
        assert_eq!(translated(template), Err(error.into()));
    }
    assert_eq!(
        translate(&statement("", &["=q"])),
        Err("the constraint =q".into())
    );
}

#[test]
fn numbers_get_the_bits_of_their_type() {
    for (word, is_negative, type_name, bits) in [
        ("0x1FU", false, "u32", Some(31)),
        ("017", false, "b32", Some(15)),
        ("0b11", true, "s64", Some(-3i64 as u64)),
        ("0f7FC00001", false, "b32", Some(0x7fc0_0001)),
        ("0f3F800000", true, "f64", Some((-1f64).to_bits())),
        ("1.5e1", false, "f32", Some(15f32.to_bits().into())),
        ("1.5", false, "u32", None),
        ("09", false, "u32", None),
        ("18446744073709551616", false, "u64", None),
    ] {
        assert_eq!(literal::bits(word, is_negative, type_name), bits, "{word}");
    }
}

#[test]
fn long_templates_take_linear_time() {
    for piece in [
        "{ .reg .b32 r<4000000000>; mov.b32 r7, %3;",
        "%",
        "/*",
        ".v2",
        "{",
        "1e",
    ] {
        check(&piece.repeat(20_000));
    }
}

#[test]
fn any_template_gives_code_or_an_error() {
    let valid = [
        "{ .reg .pred p, q<2>; setp.lt.and.s32 p|q1, %3, -0x10, !p; @!p mov.b32 %0, %%tid.x; }",
        "ld.global.L2::cache_hint.v2.u32 {%0, _}, [%4+-8], %4; /* a */ add.f32 %1, 1.5e-3, 0f3F800000;",
        "vshl.u32.u32.u32.wrap.add %0, %3.b1, %3.h0, %5; cp.async.ca.shared.global [%3], [%4], 4;",
    ];
    let strays = Vec::from_iter("\"\\#$%{}[]<>|.,;:-!@/*\n é0e".chars());
    let mut random = fastrand::Rng::with_seed(1);
    for template in valid {
        let constraints = ["=r", "+f", "=l", "r", "l", "n"];
        translate(&statement(template, &constraints)).unwrap();
        for _ in 0..1000 {
            let mut text = Vec::from_iter(template.chars());
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..text.len() - 2);
                let stray = random
                    .choice(strays.iter().copied())
                    .filter(|_| random.bool());
                text.splice(at..at + random.usize(..3), stray);
            }
            check(&String::from_iter(text));
        }
    }
}
