//! Saving a training session, and going on from there.

use crate::{
    harness::floats,
    sessions::setups,
    training::{batches, network, started, stored},
};
use ndarray::Array2;
use std::fs;
use tilewright::{DataFlow, Error, Session, SessionBuilder, Weights};
use tilewright_ir::{
    DType::F32,
    HostTensor,
    training::{AdamW, Optimizer, Sgd},
};

fn training(
    setup: SessionBuilder,
    optimizer: impl Into<Optimizer>,
    batches: usize,
) -> SessionBuilder {
    setup.train("entropy", optimizer).data_flow(DataFlow::from_names(batches, ["entropy"]).unwrap())
}

fn adamw(batches: usize) -> SessionBuilder {
    training(Session::builder(&network(F32, 0.25)), AdamW::new(0.1), batches)
}

fn half_trained() -> Session {
    let mut session = started(adamw(5), F32).seed(1).build().unwrap();
    session.run(batches(0..5, F32)).unwrap();
    session
}

fn contents(weights: &Weights) -> Vec<(String, HostTensor)> {
    weights.keys().map(|key| (key.into(), weights.get(key).unwrap().clone())).collect()
}

fn state(session: &Session) -> Vec<(String, HostTensor)> {
    contents(&session.weights().unwrap())
}

#[test]
fn saving_and_resuming_gives_the_bits_of_training_straight_through() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("half.safetensors");
    for optimizer in [Optimizer::from(Sgd::new(0.1).momentum(0.9)), AdamW::new(0.1).into()] {
        for setup in setups(&network(F32, 0.25)) {
            let setup = training(setup, optimizer, 5);
            let mut straight = started(setup.clone(), F32).seed(1).build().unwrap();
            straight.run(batches(0..5, F32)).unwrap();
            straight.set_learning_rate(0.03).unwrap();
            straight.save(&path).unwrap();

            let mut resumed = setup.resume(Weights::open(&path).unwrap()).build().unwrap();
            let rest = batches(5..10, F32);
            assert_eq!(resumed.run(&rest).unwrap(), straight.run(&rest).unwrap());
            // The file that it was built from may be replaced.
            resumed.save(&path).unwrap();
            assert_eq!(contents(&Weights::open(&path).unwrap()), state(&straight));
        }
    }
}

#[test]
fn a_failed_batch_leaves_the_state_of_the_batch_before() {
    let labels = batches(0..5, F32).get("labels").unwrap().to_vec::<i64>().unwrap();
    let mut labels = Array2::from_shape_vec((5, 4), labels).unwrap();
    labels[(3, 1)] = 3;
    let mut failed = started(adamw(5), F32).build().unwrap();
    let error = failed.run(batches(0..5, F32).with("labels", labels)).unwrap_err();
    assert!(matches!(error, Error::Batch { batch: 3, .. }), "{error}");
    assert!(error.to_string().contains("cross_entropy at"), "{error}");

    let mut stopped = started(adamw(3), F32).build().unwrap();
    stopped.run(batches(0..3, F32)).unwrap();
    assert_eq!(state(&failed), state(&stopped));
}

#[test]
fn a_failed_save_leaves_the_old_checkpoint_whole() {
    let (folder, session) = (tempfile::tempdir().unwrap(), half_trained());
    let path = folder.path().join("best.safetensors");
    fs::copy(stored("version-1.safetensors"), &path).unwrap();
    let mut permissions = path.metadata().unwrap().permissions();
    permissions.set_readonly(true);
    fs::set_permissions(&path, permissions).unwrap();
    let old = fs::read(&path).unwrap();
    assert!(matches!(session.save(&path), Err(Error::Io { .. })));
    assert_eq!(fs::read(&path).unwrap(), old);

    let inner = folder.path().join("inner");
    fs::create_dir(&inner).unwrap();
    assert!(matches!(session.save(&inner), Err(Error::Io { path, .. }) if path == inner));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn saving_keeps_permissions_and_links() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (folder, session) = (tempfile::tempdir().unwrap(), half_trained());
    let [file, link, circle] = ["file", "link", "circle"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    session.save(&link).unwrap();

    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o604)).unwrap();
    session.save(&link).unwrap();
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o604);
    assert_eq!(contents(&Weights::open(&file).unwrap()), state(&session));

    symlink("circle", &circle).unwrap();
    assert!(matches!(session.save(&circle), Err(Error::Io { .. })));
}

#[test]
fn weights_start_the_optimizer_afresh_and_resume_needs_all_of_it() {
    let weights = half_trained().weights().unwrap();
    let fresh = adamw(5).weights(weights.clone()).build().unwrap();
    assert_eq!(fresh.parameter("fc.bias").ok().as_ref(), weights.get("fc.bias"));
    assert_eq!(fresh.parameter("tilewright.adamw.step").unwrap(), 0_u32.into());
    assert!(fresh.unused_weights().is_empty());

    let untrained = Session::builder(&network(F32, 0.25)).weights(weights).build().unwrap();
    let error = adamw(5).seed(0).resume(untrained.weights().unwrap()).build().unwrap_err();
    let expected = "`tilewright.adamw.step`: expected u32[], found nothing (`weights` starts it";
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn resuming_with_another_optimizer_names_both() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let setup = |optimizer| training(Session::builder(&network(F32, 0.25)), optimizer, 5);
    let (sgd, adamw) = (Sgd::new(0.1).momentum(0.9), AdamW::new(0.1));
    let cases: [(Optimizer, Optimizer, _, _); 7] = [
        (sgd.into(), Sgd::new(0.1).into(), "Sgd with momentum 0.9", "Sgd with momentum 0.0"),
        (Sgd::new(0.1).into(), sgd.into(), "Sgd with momentum 0.0", "Sgd with momentum 0.9"),
        (sgd.into(), sgd.weight_decay(0.5).into(), "weight_decay 0.0", "weight_decay 0.5"),
        (adamw.into(), adamw.betas(0.8, 0.9).into(), "0.9, beta2 0.999", "beta1 0.8, beta2 0.9"),
        (adamw.into(), adamw.epsilon(1e-6).into(), "epsilon 1e-8", "epsilon 1e-6"),
        (adamw.into(), adamw.weight_decay(0.0).into(), "weight_decay 0.01", "weight_decay 0.0"),
        (adamw.into(), sgd.into(), "AdamW", "Sgd"),
    ];
    for (trained, resumed, theirs, ours) in cases {
        let session = setup(trained).seed(0).build().unwrap();
        session.save(&file).unwrap();
        for checkpoint in [Weights::open(&file).unwrap(), session.weights().unwrap()] {
            setup(trained).resume(checkpoint.clone()).build().unwrap();
            let error = setup(resumed).resume(checkpoint).build().unwrap_err();
            let Error::OtherOptimizer { saved, given, .. } = error else { panic!("{error}") };
            assert!(saved.ends_with(theirs) && given.ends_with(ours), "{saved}; {given}");
        }
    }
}

#[test]
fn state_that_a_resumed_session_has_no_use_for_is_saved_again() {
    let trained = half_trained();
    for setup in [adamw(5).freeze("conv"), Session::builder(&network(F32, 0.25))] {
        let resumed = setup.resume(trained.weights().unwrap()).build().unwrap();
        let moment = "tilewright.adamw.first_moment.conv.weight".to_owned();
        assert!(resumed.unused_weights().contains(&moment));
        assert_eq!(state(&resumed), state(&trained));
        let other =
            training(Session::builder(&network(F32, 0.25)), AdamW::new(0.1).epsilon(0.1), 5);
        let built = other.resume(resumed.weights().unwrap()).build();
        assert!(matches!(built, Err(Error::OtherOptimizer { .. })));
    }
}

/// The stored file is `half_trained`, as the first release saved it. It is never written again.
#[test]
fn a_checkpoint_of_version_1_resumes() {
    let checkpoint = Weights::open(stored("version-1.safetensors")).unwrap();
    let mut resumed = adamw(5).resume(checkpoint).build().unwrap();
    assert!(resumed.unused_weights().is_empty());
    let unbroken = started(adamw(5), F32).seed(1).parameter("tilewright.random.stand_in", 1_u32);
    let mut unbroken = unbroken.build().unwrap();
    unbroken.run(batches(0..5, F32)).unwrap();
    let [found, expected] = [&mut resumed, &mut unbroken]
        .map(|session| floats(&session.run(batches(5..10, F32)).unwrap()[0]));
    assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4), "{found:?}");
}

#[test]
fn the_same_session_saves_the_same_bytes() {
    let (session, file) = (half_trained(), tempfile::NamedTempFile::new().unwrap());
    let [first, second] = [(); 2].map(|()| {
        session.save(&file).unwrap();
        fs::read(&file).unwrap()
    });
    assert!(first == second);
}

#[test]
fn a_newer_checkpoint_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    half_trained().save(file.path()).unwrap();
    let mut bytes = fs::read(file.path()).unwrap();
    let entry = br#""tilewright.checkpoint":"2"#;
    let version = bytes.windows(entry.len()).position(|it| it == entry).unwrap() + entry.len() - 1;
    for (text, expected) in
        [(b'3', "version 3, and this release reads up to version 2"), (b'x', "not a number")]
    {
        bytes[version] = text;
        fs::write(file.path(), &bytes).unwrap();
        let error = Weights::open(file.path()).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn the_safetensors_crate_reads_a_checkpoint_of_every_type() {
    let (builder, file) = (tilewright_ir::Builder::new(), tempfile::NamedTempFile::new().unwrap());
    let tensors = tilewright_ir::DType::ALL.iter().flat_map(|&dtype| {
        [vec![3], vec![], vec![0, 2]].map(|shape| {
            let bytes = vec![1; shape.iter().product::<usize>() * dtype.size()];
            let name = format!("\"é\\\n{dtype}{shape:?}");
            (name, HostTensor::from_bytes(dtype, shape, bytes).unwrap())
        })
    });
    let tensors = std::collections::BTreeMap::from_iter(tensors);
    for (name, values) in &tensors {
        let shape = crate::harness::dims(values.shape());
        let parameter = builder.parameter(name, values.dtype(), &shape, Default::default());
        builder.output(&format!("{name} again"), parameter);
    }
    let setup = Session::builder(&builder.finish());
    let setup = tensors.iter().fold(setup, |setup, (name, values)| setup.parameter(name, values));
    setup.build().unwrap().save(&file).unwrap();

    let bytes = std::fs::read(&file).unwrap();
    let theirs = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let (_, header) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
    assert_eq!(header.metadata().as_ref().unwrap()["format"], "pt");
    for (name, values) in &tensors {
        let read = theirs.tensor(name).unwrap();
        assert_eq!((read.shape(), read.data()), (values.shape(), values.as_bytes()));
        assert_eq!(read.dtype().to_string().to_lowercase(), values.dtype().name());
        let offset = read.data().as_ptr().addr() - bytes.as_ptr().addr();
        assert_eq!(offset % values.dtype().size(), 0, "{name} is not aligned");
    }
    assert_eq!(contents(&Weights::open(&file).unwrap()), Vec::from_iter(tensors));
}
