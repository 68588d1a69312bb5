from pcgd.caffe.cli import main

main()
