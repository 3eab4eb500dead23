//! ResNet-18 and ResNet-50, which sort images into ImageNet's classes. The parameters have the
//! names that timm and torchvision give them.

use tilewright::prelude::*;

const CLASSES: usize = 1000;

graph!(
    /// The parameters of ResNet-18.
    pub struct ResNet18 {
        #[param(flatten)]
        stem: Stem,
        layer1: (Basic<64, 64>, Basic<64, 64>),
        layer2: (Basic<64, 128>, Basic<128, 128>),
        layer3: (Basic<128, 256>, Basic<256, 256>),
        layer4: (Basic<256, 512>, Basic<512, 512>),
        fc: nn::Linear<512, CLASSES>,
    }

    /// The parameters of ResNet-50.
    pub struct ResNet50 {
        #[param(flatten)]
        stem: Stem,
        layer1: Stage<64, 256, 3>,
        layer2: Stage<256, 512, 4>,
        layer3: Stage<512, 1024, 6>,
        layer4: Stage<1024, 2048, 3>,
        fc: nn::Linear<2048, CLASSES>,
    }

    struct Stem {
        conv1: nn::Conv2dNoBias<3, 64, 7>,
        bn1: nn::BatchNorm<64>,
    }

    struct Stage<In, Out, const N: usize> {
        #[param(name = "0")]
        first: Bottleneck<In, Out>,
        #[param(flatten, start = 1)]
        rest: [Bottleneck<Out, Out>; N - 1],
    }

    struct Basic<In, Out> {
        conv1: nn::Conv2dNoBias<In, Out, 3>,
        bn1: nn::BatchNorm<Out>,
        conv2: nn::Conv2dNoBias<Out, Out, 3>,
        bn2: nn::BatchNorm<Out>,
        #[param(flatten)]
        shortcut: Shortcut<In, Out>,
    }

    struct Bottleneck<In, Out> {
        conv1: nn::Conv2dNoBias<In, { Out / 4 }, 1>,
        bn1: nn::BatchNorm<{ Out / 4 }>,
        conv2: nn::Conv2dNoBias<{ Out / 4 }, { Out / 4 }, 3>,
        bn2: nn::BatchNorm<{ Out / 4 }>,
        conv3: nn::Conv2dNoBias<{ Out / 4 }, Out, 1>,
        bn3: nn::BatchNorm<Out>,
        #[param(flatten)]
        shortcut: Shortcut<In, Out>,
    }

    struct Shortcut<In, Out> {
        #[param(when = In != Out)]
        downsample: Option<(nn::Conv2dNoBias<In, Out, 1>, nn::BatchNorm<Out>)>,
    }

    /// The logits of each normalised RGB image.
    pub fn resnet18<B, H, W>(
        image: Tensor![f32, B, 3, H, W],
        #[param(flatten)] p: ResNet18,
    ) -> Tensor![f32, B, CLASSES] {
        let x = stem(image, p.stem);
        let x = basic(basic(x, p.layer1.0, 1), p.layer1.1, 1);
        let x = basic(basic(x, p.layer2.0, 2), p.layer2.1, 1);
        let x = basic(basic(x, p.layer3.0, 2), p.layer3.1, 1);
        let x = basic(basic(x, p.layer4.0, 2), p.layer4.1, 1);
        p.fc.forward(x.mean([2, 3]))
    }

    /// The logits of each normalised RGB image.
    pub fn resnet50<B, H, W>(
        image: Tensor![f32, B, 3, H, W],
        #[param(flatten)] p: ResNet50,
    ) -> Tensor![f32, B, CLASSES] {
        let x = stem(image, p.stem);
        let x = stage(x, p.layer1, 1);
        let x = stage(x, p.layer2, 2);
        let x = stage(x, p.layer3, 2);
        let x = stage(x, p.layer4, 2);
        p.fc.forward(x.mean([2, 3]))
    }

    fn stem<B, H, W>(image: Tensor![f32, B, 3, H, W], p: Stem) -> Tensor![f32, B, 64, _, _] {
        conv_norm(image, p.conv1, p.bn1, 2).relu().max_pool2d(3, 2, 1)
    }

    fn stage<B, In, H, W, Out, const N: usize>(
        x: Tensor![f32, B, In, H, W],
        p: Stage<In, Out, N>,
        stride: usize,
    ) -> Tensor![f32, B, Out, _, _] {
        let mut x = bottleneck(x, p.first, stride);
        for p in p.rest {
            x = bottleneck(x, p, 1);
        }
        x
    }

    fn basic<B, In, H, W, Out>(
        x: Tensor![f32, B, In, H, W],
        p: Basic<In, Out>,
        stride: usize,
    ) -> Tensor![f32, B, Out, _, _] {
        let y = conv_norm(x, p.conv1, p.bn1, stride).relu();
        let y = conv_norm(y, p.conv2, p.bn2, 1);
        (y + shortcut(x, p.shortcut, stride)).relu()
    }

    fn bottleneck<B, In, H, W, Out>(
        x: Tensor![f32, B, In, H, W],
        p: Bottleneck<In, Out>,
        stride: usize,
    ) -> Tensor![f32, B, Out, _, _] {
        let y = conv_norm(x, p.conv1, p.bn1, 1).relu();
        let y = conv_norm(y, p.conv2, p.bn2, stride).relu();
        let y = conv_norm(y, p.conv3, p.bn3, 1);
        (y + shortcut(x, p.shortcut, stride)).relu()
    }

    fn shortcut<B, In, H, W, Out>(
        x: Tensor![f32, B, In, H, W],
        p: Shortcut<In, Out>,
        stride: usize,
    ) -> Tensor![f32, B, Out, _, _] {
        if let Some((conv, norm)) = p.downsample { conv_norm(x, conv, norm, stride) } else { x }
    }

    fn conv_norm<B, In, H, W, Out, K>(
        x: Tensor![f32, B, In, H, W],
        conv: nn::Conv2dNoBias<In, Out, K>,
        norm: nn::BatchNorm<Out>,
        stride: usize,
    ) -> Tensor![f32, B, Out, _, _] {
        norm.forward(conv.forward(x, stride, K / 2), 1e-5)
    }
);
