"""Encoders trained on photographs."""

from bench.features.encoders import Encoder, Preprocessing, Weights

GENERAL_ENCODERS = [
    Encoder(
        name="resnet18",
        architecture="resnet18.a1_in1k",
        weights=Weights(
            repository="timm/resnet18.a1_in1k",
            revision="491b427b45c94c7fb0e78b5474cc919aff584bbf",
            sha256="80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
        ),
        preprocessing=Preprocessing(resize=235, crop=224),
        width=512,
        licence="Apache-2.0",
        training_data="ImageNet-1k",
        trained_on_tcga=False,
        met_real_weights=True,
    ),
    Encoder(
        name="resnet50",
        architecture="resnet50.a1_in1k",
        weights=Weights(
            repository="timm/resnet50.a1_in1k",
            revision="767268603ca0cb0bfe326fa87277f19c419566ef",
            sha256="773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        ),
        preprocessing=Preprocessing(resize=235, crop=224),
        width=2048,
        licence="Apache-2.0",
        training_data="ImageNet-1k",
        trained_on_tcga=False,
        met_real_weights=True,
    ),
    Encoder(
        name="swin-tiny",
        architecture="swin_tiny_patch4_window7_224.ms_in1k",
        weights=Weights(
            repository="timm/swin_tiny_patch4_window7_224.ms_in1k",
            revision="4cc3a7275b50b53a7bec45f32c236ebe64227cff",
            sha256="fb01861f793143135fa0d6cd97b1631e4b33eaa3ee162bbea9e62de1c76ebac1",
        ),
        preprocessing=Preprocessing(resize=248, crop=224),
        width=768,
        licence="MIT",
        training_data="ImageNet-1k",
        trained_on_tcga=False,
        met_real_weights=True,
    ),
    Encoder(
        name="dinov2-s",
        architecture="vit_small_patch14_dinov2.lvd142m",
        arguments={"img_size": 224},
        weights=Weights(
            repository="timm/vit_small_patch14_dinov2.lvd142m",
            revision="4610ca143709d58a633b6397a74412c2c3842454",
            sha256="04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
        ),
        # The maker's setting. timm's own transform for this model stays at 518 px.
        preprocessing=Preprocessing(resize=256, crop=224),
        width=384,
        licence="Apache-2.0",
        training_data="LVD-142M",
        trained_on_tcga=False,
        met_real_weights=True,
    ),
]
