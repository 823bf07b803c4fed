from keras_mltsf.cli import main

main()
