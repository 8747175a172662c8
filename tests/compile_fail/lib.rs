//! Tests that gpu-rt's types reject unsound code at compile time.
//!
//! Each case becomes two doctests. The first must fail with the given error code. The second (after
//! `but`) differs only in the mistake and must compile, so that no case passes because of a typo.

macro_rules! cases {
    ($($name:ident: $code:ident { $($refused:tt)* } but { $($allowed:tt)* })*) => {$(
        #[doc = concat!("```compile_fail,", stringify!($code), cases!(@program $($refused)*))]
        #[doc = concat!("```no_run", cases!(@program $($allowed)*))]
        pub mod $name {}
    )*};
    (@program $($body:tt)*) => {
        concat!(
            "\n#![allow(unused)]\nuse gpu_rt::*;\nuse std::rc::Rc;\n",
            "#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)] #[repr(transparent)]\n",
            "struct Local(u8, std::marker::PhantomData<*const u8>);\n",
            "fn case(device: Device, s: Stream, module: Module, mut x: Buffer<f32>, mut y: Buffer<f32>,\n",
            "mut pinned: PinnedBuffer<f32>, mut graph: Graph, node: GraphNode, handle: ShareHandle,\n",
            "k: Kernel<(f32, *const f32, *mut f32)>, shape: Launch) -> Result<()> {\n",
            stringify!($($body)*),
            ";\nOk(()) }\n```"
        )
    };
}

/// Safe code cannot produce an invalid element value.
pub mod elements {
    cases! {
        a_bool_is_no_element: E0277 { s.zeroed::<bool>(1) } but { s.zeroed::<u8>(1) }
        a_reference_is_no_element: E0277 { s.upload(&[&1_u8]) } but { s.upload(&[1_u8]) }
        a_cast_is_to_plain_data: E0277 { x.cast::<char>() } but { x.cast::<u32>() }
        a_variable_is_plain_data: E0277 { module.variable::<bool>("b") } but { module.variable::<u8>("b") }
        a_copy_keeps_the_element_type: E0271 { s.copy(&[1_u32], &mut x) } but { s.copy(&[1_f32], &mut x) }
        an_array_holds_texels: E0277 { s.zeroed_array::<f64>(1) } but { s.zeroed_array::<f32>(1) }
        a_struct_by_value_has_no_padding: E0277
            { UntypedArgument::by_value(&(1_u8, 1_u32)) } but { UntypedArgument::by_value(&[1_u32, 1]) }
    }
}

/// A call whose conditions gpu-rt cannot check needs `unsafe`.
pub mod needs_unsafe {
    cases! {
        launching: E0133 { s.launch(&k, shape, (1.0, &x, &mut y)) } but { unsafe { s.launch(&k, shape, (1.0, &x, &mut y)) } }
        launching_untyped: E0133 { s.launch_untyped(&k, shape, &[], &[]) } but { unsafe { s.launch_untyped(&k, shape, &[], &[]) } }
        changing_a_launch: E0133
            { graph.set_launch(node, &k, shape, (1.0, &x, &mut y), &[]) }
            but { unsafe { graph.set_launch(node, &k, shape, (1.0, &x, &mut y), &[]) } }
        foreign_work: E0133 { s.foreign(&[], |_, _| ()) } but { unsafe { s.foreign(&[], |_, _| ()) } }
        uninitialised_memory: E0133 { s.uninit::<u8>(1) } but { unsafe { s.uninit::<u8>(1) } }
        uninitialised_pinned_memory: E0133 { device.uninit_pinned::<u8>(1) } but { unsafe { device.uninit_pinned::<u8>(1) } }
        registering_a_mapping: E0133 { device.register_mapped(vec![0_u8]) } but { unsafe { device.register_mapped(vec![0_u8]) } }
        registering_a_read_only_mapping: E0133
            { device.register_read_only(vec![0_u8]) } but { unsafe { device.register_read_only(vec![0_u8]) } }
        prebuilt_code: E0133 { device.load_module("") } but { unsafe { device.load_module("") } }
        importing: E0133 { device.import_buffer::<u8>(&handle) } but { unsafe { device.import_buffer::<u8>(&handle) } }
        a_backends_unchecked_methods: E0599
            { backend::get(device.backend())?.wait_for_device() }
            but { backend::get(device.backend())?.synchronize_device() }
        raw_pointers: E0133
            { backend::get(device.backend())?.free(std::ptr::null_mut()) }
            but { unsafe { backend::get(device.backend())?.free(std::ptr::null_mut()) } }
    }
}

/// A typed launch accepts only arguments that match the kernel's signature.
pub mod arguments {
    cases! {
        a_number_keeps_its_type: E0277
            { unsafe { s.launch(&k, shape, (1_f64, &x, &mut y)) } } but { unsafe { s.launch(&k, shape, (1_f32, &x, &mut y)) } }
        none_is_missing: E0277
            { unsafe { s.launch(&k, shape, (1.0, &x)) } } but { unsafe { s.launch(&k, shape, (1.0, &x, &mut y)) } }
        a_buffer_keeps_its_element_type: E0271
            { unsafe { s.launch(&k, shape, (1.0, x.cast::<u32>()?, &mut y)) } }
            but { unsafe { s.launch(&k, shape, (1.0, x.cast::<f32>()?, &mut y)) } }
        what_is_written_is_not_shared: E0277
            { unsafe { s.launch(&k, shape, (1.0, &x, &y)) } } but { unsafe { s.launch(&k, shape, (1.0, &x, y.read_only())) } }
        a_slice_is_not_device_memory: E0277
            { unsafe { s.launch(&k, shape, (1.0, &[1_f32][..], &mut y)) } } but { unsafe { s.launch(&k, shape, (1.0, &pinned, &mut y)) } }
        working_in_place_needs_an_alias: E0502
            { unsafe { s.launch(&k, shape, (1.0, &x, &mut x)) } }
            but { let both = x.alias(); unsafe { s.launch(&k, shape, (1.0, both, both)) } }
    }
}

/// Views and windows are borrows.
pub mod views {
    cases! {
        a_view_does_not_outlive_its_buffer: E0505
            { let view = x.view(); drop(x); s.download(view) } but { let view = x.view(); s.download(view); drop(x) }
        a_copy_does_not_overlap_itself: E0502
            { s.copy(x.slice(..2)?, x.slice_mut(1..3)?) } but { let (a, b) = x.split_at_mut(2)?; s.copy(a, b) }
        a_shared_view_is_not_written: E0277 { s.fill(x.view(), 0.0) } but { s.fill(x.view_mut(), 0.0) }
        a_shared_slice_is_not_written: E0277 { s.copy(&x, &[0_f32][..]) } but { s.copy(&x, &mut [0_f32][..]) }
        a_shared_window_is_not_written: E0277 { s.fill(x.shaped((1, 1))?, 0.0) } but { s.fill(x.shaped_mut((1, 1))?, 0.0) }
        an_exclusive_view_is_not_copied: E0382
            { let a = x.view_mut(); let b = a; s.copy(a, b) } but { let a = x.view(); let b = a; s.copy(a, &mut y) }
        a_window_does_not_outlive_its_slice: E0505
            { let v = vec![0.0]; let w = Window::from_slice(&v, 1)?; drop(v); s.copy(w, &mut x) }
            but { let v = vec![0.0]; let w = Window::from_slice(&v, 1)?; s.copy(w, &mut x); drop(v) }
        a_slice_is_not_read_under_its_exclusive_window: E0502
            { let mut v = vec![0.0]; let w = WindowMut::from_slice(&mut v, 1)?; v.len(); s.copy(&x, w) }
            but { let mut v = vec![0.0]; let w = WindowMut::from_slice(&mut v, 1)?; s.copy(&x, w); v.len() }
        a_buffer_is_not_resized_under_a_view: E0502
            { let mut g = device.growable::<u8>(1)?; let view = g.view(); s.resize(&mut g, 1); s.download(view) }
            but { let mut g = device.growable::<u8>(1)?; s.resize(&mut g, 1); let view = g.view(); s.download(view) }
        a_declared_access_does_not_outlive_its_buffer: E0505
            { let access = Access::read(&x); drop(x); let kept = access } but { let access = Access::read(&x); let kept = access; drop(x) }
    }
}

/// A buffer's bytes have one owner, and read-only memory has no writer.
pub mod owners {
    cases! {
        an_owned_cast_is_to_plain_data: E0277 { x.into_cast::<char>() } but { x.into_cast::<u32>() }
        an_owned_cast_takes_the_buffer: E0382 { let u = x.into_cast::<u32>()?; x.len() } but { let u = x.into_cast::<u32>()?; u.len() }
        dividing_takes_the_buffer: E0382 { let all = x.into_parts([0..1, 1..2])?; x.len() } but { let all = x.into_parts([0..1, 1..2])?; all.len() }
        a_buffer_is_not_divided_under_a_view: E0505
            { let view = x.view(); x.into_split_at(1); view.len() } but { let view = x.view(); view.len(); x.into_split_at(1) }
        a_mapping_is_not_borrowed: E0597
            { let v = vec![0_u8]; unsafe { device.register_read_only(&v[..]) } } but { let v = vec![0_u8]; unsafe { device.register_read_only(v) } }
        a_writable_mapping_needs_a_writable_owner: E0277
            { unsafe { device.register_mapped(&[0_u8][..]) } } but { unsafe { device.register_read_only(&[0_u8][..]) } }
        read_only_memory_is_no_destination: E0277
            { let mut m = unsafe { device.register_read_only(vec![0_f32])? }; s.copy(&x, &mut m) }
            but { let mut m = unsafe { device.register_mapped(vec![0_f32])? }; s.copy(&x, &mut m) }
        read_only_memory_has_no_writable_view: E0599
            { unsafe { device.register_read_only(vec![0_u8])? }.view_mut() } but { unsafe { device.register_mapped(vec![0_u8])? }.view_mut() }
        read_only_memory_has_no_write_guard: E0599
            { unsafe { device.register_read_only(vec![0_u8])? }.write() } but { unsafe { device.register_mapped(vec![0_u8])? }.write() }
    }
}

/// The host can access memory that devices also use only through a `ReadGuard` or `WriteGuard`.
pub mod guards {
    cases! {
        device_memory_has_none: E0599 { x.read() } but { pinned.read() }
        there_is_no_way_round_one: E0608 { pinned[0] } but { pinned.read()?[0] }
        a_slice_does_not_outlive_it: E0505
            { let guard = pinned.read()?; let all = &guard[..]; drop(guard); all.len() }
            but { let guard = pinned.read()?; let all = &guard[..]; all.len(); drop(guard) }
        it_does_not_outlive_its_buffer: E0505
            { let guard = pinned.read()?; drop(pinned); guard.len() } but { let guard = pinned.read()?; guard.len(); drop(guard); drop(pinned) }
        a_reader_does_not_write: E0594 { pinned.read()?[0] = 1.0 } but { pinned.write()?[0] = 1.0 }
        a_writer_is_alone: E0502
            { let guard = pinned.write()?; pinned.read(); guard.len() } but { let guard = pinned.read()?; pinned.read(); guard.len() }
        work_does_not_write_under_one: E0502
            { let guard = pinned.read()?; s.fill(&mut pinned, 0.0); guard.len() } but { let guard = pinned.read()?; s.copy(&pinned, &mut x); guard.len() }
        it_crosses_threads_only_if_its_elements_may: E0277
            { let p = device.zeroed_pinned::<Local>(1)?; let g = p.read()?; std::thread::scope(|t| { t.spawn(move || g.len()); }) }
            but { let p = device.zeroed_pinned::<u8>(1)?; let g = p.read()?; std::thread::scope(|t| { t.spawn(move || g.len()); }) }
        registering_takes_the_vec: E0382
            { let v = vec![0_u8]; let r = device.register(v); v.len() } but { let v = vec![0_u8]; device.register(v)?.into_vec()?.len() }
    }
}

/// Code that runs later cannot borrow from its caller, or keep a reference that is passed to it.
pub mod later_work {
    cases! {
        a_callback_borrows_nothing: E0373
            { let n = 1; s.callback(|| assert_eq!(n, 1)) } but { let n = 1; s.callback(move || assert_eq!(n, 1)) }
        a_callback_is_sent_to_another_thread: E0277
            { let n = Rc::new(1); s.callback_once(move || drop(n)) } but { let n = Box::new(1); s.callback_once(move || drop(n)) }
        so_are_its_elements: E0277
            { s.callback_reading(device.zeroed_pinned::<Local>(1)?, |_| ()) } but { s.callback_reading(device.zeroed_pinned::<u8>(1)?, |_| ()) }
        a_callback_keeps_no_slice: E0521
            { let (to, _) = std::sync::mpsc::channel(); s.callback_reading(&pinned, move |all| drop(to.send(all))) }
            but { let (to, _) = std::sync::mpsc::channel(); s.callback_reading(&pinned, move |all| drop(to.send(all.to_vec()))) }
        a_callback_writes_nothing_shared: E0277 { s.callback_writing(&pinned, |_| ()) } but { s.callback_writing(&mut pinned, |_| ()) }
        a_release_borrows_nothing: E0373
            { let n = 1; device.release_later(|| assert_eq!(n, 1)) } but { let n = 1; device.release_later(move || assert_eq!(n, 1)) }
        a_raw_stream_is_only_lent: E0521
            { let mut kept = None; unsafe { s.foreign(&[], |raw, _| kept = Some(raw)) } }
            but { let mut kept = None; unsafe { s.foreign(&[], |raw, _| kept = Some(raw.as_raw())) } }
        lent_memory_is_borrowed_until_the_loan_ends: E0505
            { let mut b = s.zeroed::<u8>(1)?; let _loan = unsafe { s.lend(&mut b)? }; drop(b) }
            but { let mut b = s.zeroed::<u8>(1)?; drop(unsafe { s.lend(&mut b)? }); drop(b) }
        a_shared_buffer_is_lent_as_const: E0308
            { let _: *mut f32 = unsafe { s.lend(&x)? }.pointers() }
            but { let _: *mut f32 = unsafe { s.lend(&mut x)? }.pointers() }
        a_graph_is_not_changed_in_its_own_capture: E0502
            { s.recapture(&mut graph, |s| s.replay(&graph)) } but { s.capture(|s| s.replay(&graph)) }
    }
}

/// gpu-rt trusts these traits' methods, so other crates cannot implement them.
pub mod sealed {
    cases! {
        memory: E0277 { struct Mine; impl Memory for Mine { type Element = u8; } } but { fn take(_: impl Memory<Element = u8>) {} }
        copy_targets: E0277 { struct Mine; impl CopyTarget<u8> for Mine {} } but { fn take(_: impl CopyTarget<u8>) {} }
        parameters: E0277 { struct Mine; impl Parameter for Mine {} } but { fn take(_: impl Parameter) {} }
        arguments: E0277 { struct Mine; impl ArgumentFor<u8> for Mine {} } but { fn take(_: impl ArgumentFor<u8>) {} }
        texels: E0277 { impl Texel for Local { const FORMAT: Format = u8::FORMAT; } } but { const FORMAT: Format = u8::FORMAT }
    }
}
