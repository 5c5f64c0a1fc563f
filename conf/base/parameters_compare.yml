compare:
  studies: null   # two or more names or directories, such as [local, paper]; the first is the reference
