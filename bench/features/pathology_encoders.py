"""Encoders trained on pathology images.

A strict load cannot catch a wrong head count, activation, epsilon or embedding, since none changes
a shape. Each is the maker's; docs/encoders.md gives the reading taken where sources disagree.
"""

from bench.features.encoders import PICKLE, Encoder, Preprocessing, Weights

_NC_ND = "CC BY-NC-ND 4.0"
_OWKIN = "Owkin non-commercial"
_HALF = (0.5, 0.5, 0.5)
_LAYER_SCALE = {"init_values": 1e-5}
_VIRCHOW = {"img_size": 224, "mlp_ratio": 5.3375, "global_pool": "", **_LAYER_SCALE}


def _stainnet(name: str, architecture: str, repository: str, width: int) -> Encoder:
    return Encoder(
        name=name,
        architecture=architecture,
        embedding="cls",
        layout="exact",
        weights=Weights(repository=repository),
        preprocessing=Preprocessing(resize=224, crop=224, mean=_HALF, std=_HALF),
        width=width,
        licence="unknown",
        training_data="HISTAI: IHC and special stains",
        trained_on_tcga=False,
    )


PATHOLOGY_ENCODERS = [
    Encoder(
        name="uni2-h",
        architecture="vit_giant_patch14_224",
        arguments={
            "img_size": 224,
            "patch_size": 14,
            "depth": 24,
            "num_heads": 24,
            "embed_dim": 1536,
            "mlp_ratio": 5.33334,
            "no_embed_class": True,
            "reg_tokens": 8,
            **_LAYER_SCALE,
        },
        swiglu=True,
        embedding="cls",
        layout="exact",
        weights=Weights(repository="MahmoodLab/UNI2-h", file=PICKLE, gated=True),
        preprocessing=Preprocessing(resize=224, crop=224, interpolation="bilinear"),
        width=1536,
        licence=_NC_ND,
        training_data="Mass General Brigham: H&E and IHC",
        trained_on_tcga=False,
    ),
    Encoder(
        name="virchow2",
        architecture="vit_huge_patch14_224",
        arguments=_VIRCHOW | {"reg_tokens": 4},
        swiglu=True,
        embedding="cls+mean",
        layout="exact",
        weights=Weights(repository="paige-ai/Virchow2", gated=True),
        preprocessing=Preprocessing(resize=224, crop=224),
        width=2560,
        licence=_NC_ND,
        training_data="MSKCC and its referrals: H&E and IHC",
        trained_on_tcga=False,
    ),
    Encoder(
        name="conch",
        architecture="vit_base_patch16_224",
        arguments={"img_size": 448},
        embedding="conch-pooler",
        layout="conch",
        weights=Weights(repository="MahmoodLab/CONCH", file=PICKLE, gated=True),
        # CLIP's statistics: the maker's factory puts them in place of its transform's defaults.
        preprocessing=Preprocessing(
            resize=448,
            crop=448,
            mean=(0.48145466, 0.4578275, 0.40821073),
            std=(0.26862954, 0.26130258, 0.27577711),
        ),
        width=512,
        licence=_NC_ND,
        training_data="PubMed and teaching figures with captions; in-house slides",
        trained_on_tcga=False,
    ),
    Encoder(
        name="uni",
        architecture="vit_large_patch16_224",
        arguments=_LAYER_SCALE,
        embedding="cls",
        layout="exact",
        weights=Weights(repository="MahmoodLab/UNI", file=PICKLE, gated=True),
        preprocessing=Preprocessing(resize=224, crop=224, interpolation="bilinear"),
        width=1024,
        licence=_NC_ND,
        training_data="Mass General Brigham and GTEx: H&E",
        trained_on_tcga=False,
    ),
    Encoder(
        name="virchow",
        architecture="vit_huge_patch14_224",
        arguments=_VIRCHOW,
        swiglu=True,
        embedding="cls+mean",
        layout="exact",
        weights=Weights(repository="paige-ai/Virchow", gated=True),
        preprocessing=Preprocessing(resize=224, crop=224),
        width=2560,
        licence="Apache-2.0",
        training_data="MSKCC: H&E",
        trained_on_tcga=False,
    ),
    Encoder(
        name="phikon",
        architecture="vit_base_patch16_224",
        embedding="cls",
        layout="transformers-vit",
        weights=Weights(repository="owkin/phikon", config="config.json"),
        preprocessing=Preprocessing(resize=224, crop=224, interpolation="bilinear"),
        width=768,
        licence=_OWKIN,
        training_data="TCGA",
        trained_on_tcga=True,
    ),
    Encoder(
        name="phikon-v2",
        architecture="vit_large_patch14_dinov2",
        arguments={"img_size": 224, "patch_size": 16},
        embedding="cls",
        layout="transformers-dinov2",
        weights=Weights(repository="owkin/phikon-v2"),
        preprocessing=Preprocessing(resize=224, crop=224, interpolation="bilinear"),
        width=1024,
        licence=_OWKIN,
        training_data="TCGA, CPTAC, GTEx and others",
        trained_on_tcga=True,
    ),
    Encoder(
        name="h-optimus-0",
        architecture="vit_giant_patch14_reg4_dinov2",
        arguments={"img_size": 224, **_LAYER_SCALE},
        embedding="cls",
        layout="exact",
        weights=Weights(repository="bioptimus/H-optimus-0", file=PICKLE, gated=True),
        preprocessing=Preprocessing(
            resize=224,
            crop=224,
            interpolation="bilinear",
            mean=(0.707223, 0.578729, 0.703617),
            std=(0.211883, 0.230117, 0.177517),
        ),
        width=1536,
        licence="Apache-2.0",
        training_data="undisclosed: H&E",
    ),
    Encoder(
        name="prov-gigapath",
        architecture="vit_giant_patch14_dinov2",
        arguments={"img_size": 224, "patch_size": 16, "mlp_ratio": 5.33334},
        embedding="cls",
        layout="exact",
        weights=Weights(repository="prov-gigapath/prov-gigapath", file=PICKLE, gated=True),
        preprocessing=Preprocessing(resize=256, crop=224),
        width=1536,
        licence="Apache-2.0, research only",
        training_data="Providence: H&E and IHC",
        trained_on_tcga=False,
    ),
    Encoder(
        name="midnight",
        architecture="vit_giant_patch14_dinov2",
        arguments={"img_size": 224},
        embedding="cls+mean",
        layout="transformers-dinov2",
        weights=Weights(repository="kaiko-ai/midnight"),
        preprocessing=Preprocessing(
            resize=224, crop=224, interpolation="bilinear", mean=_HALF, std=_HALF
        ),
        width=3072,
        licence="MIT",
        training_data="TCGA",
        trained_on_tcga=True,
    ),
    _stainnet("stainnet", "vit_small_patch16_224", "JWonderLand/StainNet", 384),
    _stainnet("stainnet-base", "vit_base_patch16_224", "JWonderLand/StainNet-Base", 768),
]
