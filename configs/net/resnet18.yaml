# torchvision's ResNet-18, for colour images. A null num_classes is the data's.
name: ResNet-18
_target_: torchvision.models.resnet18
num_classes: null
